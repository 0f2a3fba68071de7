#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>

#include "common/base/mapped_file.h"
#include "common/protocol/elf_object.h"

static Dl_info libc;
static struct mapped_file libc_file;

static bool read_file(void *source, uint64_t offset, void *out, size_t size)
{
	const struct mapped_file *file = source;

	return offset <= file->size && size <= file->size - offset && memcpy(out, file->data + offset, size);
}

static int find_libc(void **state UNUSED)
{
	return !dladdr(gnu_get_libc_version(), &libc) ||
	       !mapped_file_open(&libc_file, libc.dli_fname, &(struct xt_error){ 0 });
}

static void file_and_memory_agree_with_the_loader(void **state UNUSED)
{
	/* The last two have an old version beside the default one. */
	static const char *const names[] = { "gnu_get_libc_version", "posix_spawn_file_actions_addclose", "realpath",
		                             "glob" };
	struct elf_object memory = { 0 }, file = { read_file, &libc_file, .is_file = true };
	void *handle = dlopen(libc.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	uint64_t address = 0, offset = 0;

	assert_int_equal(elf_object_open(&memory, (uintptr_t)libc.dli_fbase), ELF_HEADER_OK);
	assert_int_equal(elf_object_open(&file, 0), ELF_HEADER_OK);
	for (size_t i = 0; i < LENGTH(names); i++) {
		const ElfW(Sym) *symbol = (const void *)(uintptr_t)elf_object_find_symbol(&memory, names[i]);

		assert_ptr_equal((uintptr_t)(memory.bias + symbol->st_value), dlsym(handle, names[i]));
		assert_memory_equal(libc_file.data + elf_object_find_symbol(&file, names[i]), symbol, sizeof(*symbol));
		assert_true(symbol < (const ElfW(Sym) *)(uintptr_t)memory.symbols + elf_object_symbol_count(&file));
	}
	assert_int_equal(elf_object_find_symbol(&file, "realpat"), 0);
	assert_string_equal((const char *)libc_file.data + file.strings + elf_object_number(&file, DT_SONAME),
	                    "libc.so.6");

	size_t length = elf_object_build_id(&memory, &address);

	assert_int_equal(elf_object_build_id(&file, &offset), length);
	assert_memory_equal(libc_file.data + offset, length ? (const void *)(uintptr_t)address : "", length);
}

static void a_cut_file_gives_the_right_symbol_or_none(void **state UNUSED)
{
	struct elf_object whole = { read_file, &libc_file, .is_file = true };

	elf_object_open(&whole, 0);
	for (struct mapped_file cut = libc_file; cut.size > 0; cut.size = cut.size * 9 / 10) {
		struct elf_object elf = { read_file, &cut, .is_file = true };

		assert_int_equal(elf_object_open(&elf, 0),
		                 cut.size < sizeof(ElfW(Ehdr)) ? ELF_HEADER_INVALID : ELF_HEADER_OK);

		uint64_t found = elf_object_find_symbol(&elf, "malloc");

		assert_true(found == 0 || found == elf_object_find_symbol(&whole, "malloc"));
	}
}

static void the_older_table_is_searched_and_a_cycle_in_it_ends(void **state UNUSED)
{
	struct tables {
		ElfW(Sym) symbols[3];
		uint32_t hash[6];
		char strings[8];
	} tables = { { [1] = { .st_name = 1, .st_shndx = 1 }, [2] = { .st_name = 3, .st_shndx = 1 } },
		     { 1, 3, 1, 0, 2, 1 },
		     "\0a\0b" };
	struct elf_object elf = { .symbols = (uintptr_t)tables.symbols,
		                  .strings = (uintptr_t)tables.strings,
		                  .sysv_hash = (uintptr_t)tables.hash };

	assert_int_equal(elf_object_find_symbol(&elf, "b"), (uintptr_t)&tables.symbols[2]);
	assert_int_equal(elf_object_find_symbol(&elf, "c"), 0);
	assert_int_equal(elf_object_symbol_count(&elf), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(file_and_memory_agree_with_the_loader),
		cmocka_unit_test(a_cut_file_gives_the_right_symbol_or_none),
		cmocka_unit_test(the_older_table_is_searched_and_a_cycle_in_it_ends),
	};

	return cmocka_run_group_tests(tests, find_libc, NULL);
}
