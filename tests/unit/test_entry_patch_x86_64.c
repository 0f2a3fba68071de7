/* Patches functions of this very program, and calls them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/attach/arch/entry_patch.h"

enum { PAGE_BYTES = 4096, FUNCTION_AT = 256, TRAMPOLINES_AT = 2048, DETOUR_AT = 3072, CLD = 0xfc };

typedef long function(long a, long b);

static uint8_t *page;
static struct target self;
static struct entry_patches patches;

/* The page is otherwise full of an instruction that is no padding. */
static uint64_t add_patch(const char *code, size_t size)
{
	struct image module = { .code = { (uintptr_t)page, (uintptr_t)page + TRAMPOLINES_AT }, .target = &self };
	uint64_t start = (uintptr_t)page + FUNCTION_AT;

	memset(page, CLD, PAGE_BYTES);
	memcpy(page + FUNCTION_AT, code, size);
	patches.trampolines_at = (uintptr_t)page + TRAMPOLINES_AT;
	patches.trampolines.count = patches.edits.count = 0;
	return entry_patch_add(&patches, &module, (struct address_range){ start, start + size }, 2,
	                       (uintptr_t)page + DETOUR_AT);
}

/* The code must give the sum of its arguments, and the detour gives their difference. */
static void check_patched(const char *code, size_t size, size_t edit_count)
{
	static const char detour[] = "\x48\x89\xf8\x48\x29\xf0\xc3"; /* mov %rdi, %rax; sub %rsi, %rax; ret */
	function *entry = (function *)(page + FUNCTION_AT), *original = (function *)add_patch(code, size);

	assert_non_null(original);
	assert_int_equal(entry(50, 8), 58);
	assert_int_equal(patches.edits.count, edit_count);
	memcpy(page + DETOUR_AT, detour, sizeof(detour));
	memcpy(page + TRAMPOLINES_AT, patches.trampolines.items, patches.trampolines.count);
	vec_for(edit, &patches.edits)
		memcpy((void *)edit->address, edit->bytes, edit->size);
	for (long a = 0; a < 3; a++) {
		assert_int_equal(entry(a, 8), a - 8);
		assert_int_equal(original(a, 8), a + 8);
	}
}

#define CHECK_PATCHED(code, edit_count) check_patched(code, sizeof(code) - 1, edit_count)
#define CHECK_REFUSED(code) assert_int_equal(add_patch(code, sizeof(code) - 1), 0)

#define SUM "\x48\x8d\x04\x37"          /* lea (%rdi,%rsi), %rax */
#define LONG_ONE "\xb9\x01\x00\x00\x00" /* mov $1, %ecx */
#define RET "\xc3"

static void a_prologue_is_undone(void **state UNUSED)
{
	/* push %rbp; mov %rsp, %rbp; push %r12; mov %rdi, %r12; sub $24, %rsp; ...; add $24, %rsp; pop %r12; pop %rbp
	 */
	CHECK_PATCHED("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x41\x54\x49\x89\xfc\x48\x83\xec\x18" LONG_ONE SUM
	              "\x48\x83\xc4\x18\x41\x5c\x5d" RET,
	              1);
}

static void relative_operands_keep_their_meaning(void **state UNUSED)
{
	/* test %rdi, %rdi; je 1f; ...; ret; 1: mov %rsi, %rax */
	CHECK_PATCHED("\x48\x85\xff\x0f\x84\x05\x00\x00\x00" SUM RET "\x48\x89\xf0" RET, 1);
	/* push %rbx; call 1f; pop %rbx; ret; 1: ... */
	CHECK_PATCHED("\x53\xe8\x02\x00\x00\x00\x5b" RET SUM RET, 1);
	/* cmpb $0xc3, 1f(%rip); jne 1f; ...; 1: ret */
	CHECK_PATCHED("\x80\x3d\x06\x00\x00\x00\xc3\x75\x04" SUM RET, 1);
}

static void a_short_instruction_jumps_to_padding(void **state UNUSED)
{
	/* add %rsi, %rdi spoils an argument, so the long instruction after it is of no use. */
	CHECK_PATCHED("\x48\x01\xf7" LONG_ONE "\x48\x89\xf8" RET "\x0f\x1f\x40\x00\x0f\x1f\x84\x00\x00\x00\x00\x00", 2);
}

static void what_is_not_safe_is_refused(void **state UNUSED)
{
	CHECK_REFUSED("\x48\x01\xf7" LONG_ONE RET);
	/* RBX is changed without being pushed. */
	CHECK_REFUSED("\x48\x89\xfb" LONG_ONE RET);
	/* A loop leads back to the long instruction. */
	CHECK_REFUSED("\x53" LONG_ONE "\x75\xf9\x5b" RET);
	/* These nops are run. */
	CHECK_REFUSED("\x48\x01\xf7\x0f\x1f\x44\x00\x00" RET);
	/* An indirect call, and a breakpoint. */
	CHECK_REFUSED("\xff\x15\x00\x00\x00\x00" RET);
	CHECK_REFUSED("\xcc" LONG_ONE RET);
}

static void any_bytes_give_a_patch_within_bounds_or_none(void **state UNUSED)
{
	static const uint8_t likely_bytes[] = {
		0x48, 0x89, 0x83, 0xec, 0x55, 0x41, 0x0f, 0x1f, 0xc3, 0x90, 0x8b, 0x05
	};
	uint64_t random = 1;
	int patched = 0;

	for (int round = 0; round < 1000; round++) {
		char code[96];

		for (size_t i = 0; i < sizeof(code); i++) {
			random = hash_word(random, i);
			code[i] =
				(char)(random >> 8 & 3 ? likely_bytes[(random >> 16) % sizeof(likely_bytes)] : random);
		}
		patched += add_patch(code, sizeof(code)) != 0;
		assert_true(patches.trampolines.count <= MAX_TRAMPOLINE_BYTES && patches.edits.count <= 2);
		vec_for(edit, &patches.edits)
			assert_true(edit->address - (uintptr_t)page - FUNCTION_AT + edit->size <= sizeof(code) + 8);
	}
	assert_true(patched > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_prologue_is_undone),
		cmocka_unit_test(relative_operands_keep_their_meaning),
		cmocka_unit_test(a_short_instruction_jumps_to_padding),
		cmocka_unit_test(what_is_not_safe_is_refused),
		cmocka_unit_test(any_bytes_give_a_patch_within_bounds_or_none),
	};

	self = (struct target){ .pid = getpid(), .memory = open("/proc/self/mem", O_RDONLY) };
	page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return page == MAP_FAILED || cmocka_run_group_tests(tests, NULL, NULL);
}
