#include "recorder/allocators/inlining.h"

#include "common/base/sorted.h"
#include "common/protocol/affix.h"
#include "common/protocol/arch/cpu.h"

/* The bytes are not decoded, so one call may be chance. A real copy comes with one of free. */
enum { MIN_CALLS = 2, MAX_SLOW_PATHS = 16, MAX_CALLS_LOOKED_AT = 256 };

struct slow_paths {
	uint64_t addresses[MAX_SLOW_PATHS];
	size_t count;
};

static bool is_slow_path(const char *name)
{
	static const char *const endings[] = { "je_malloc_default", "je_free_default", "je_sdallocx_default",
		                               "_mi_malloc_generic" };

	for (size_t i = 0; i < LENGTH(endings); i++)
		if (ends_with(name, endings[i]) || strcmp(name, endings[i] + strlen("je_")) == 0)
			return true;
	return false;
}

static bool is_allocators_own(const struct linked_allocator *allocator, const char *name, uint64_t address)
{
	static const char *const parts[] = { "je_", "mi_", "fastpath", "_impl", "Impl", ".cold" };
	size_t entries = vec_count_up_to(&allocator->entries, address);

	for (size_t i = 0; i < LENGTH(parts); i++)
		if (strstr(name, parts[i]))
			return true;
	return entries > 0 && address_range_holds(allocator->entries.items[entries - 1].code, address);
}

static const char *function_at(const struct elf_symbols *symbols, uint64_t address)
{
	for (const Elf64_Sym *symbol = symbols->items; symbol < symbols->items + symbols->count; symbol++)
		if (address - symbol->st_value < symbol->st_size && elf_function_name(symbols, symbol))
			return elf_function_name(symbols, symbol);
	return NULL;
}

static bool leads_to_slow_path(const struct slow_paths *paths, uint64_t target)
{
	for (size_t i = 0; target && i < paths->count; i++)
		if (paths->addresses[i] == target)
			return true;
	return false;
}

const char *allocator_inlined_into(Elf *elf, const struct elf_symbols *symbols,
                                   const struct linked_allocator *allocator)
{
	struct slow_paths paths = { .count = 0 };
	size_t section_index = 0, calls = 0, looked_at = 0;
	GElf_Shdr header;

	for (const Elf64_Sym *symbol = symbols->items; symbol < symbols->items + symbols->count; symbol++) {
		const char *name = elf_function_name(symbols, symbol);

		if (name && paths.count < MAX_SLOW_PATHS && is_slow_path(name)) {
			paths.addresses[paths.count++] = symbol->st_value;
			section_index = symbol->st_shndx;
		}
	}
	Elf_Scn *section = paths.count ? elf_getscn(elf, section_index) : NULL;
	const Elf_Data *code = section && gelf_getshdr(section, &header) ? elf_rawdata(section, NULL) : NULL;

	for (size_t at = 0;
	     code && code->d_buf && at + CPU_BRANCH_BYTES <= code->d_size && looked_at < MAX_CALLS_LOOKED_AT; at++) {
		uint64_t address = header.sh_addr + at;

		if (!leads_to_slow_path(&paths, cpu_branch_target((const uint8_t *)code->d_buf + at, address)))
			continue;
		const char *caller = function_at(symbols, address);

		looked_at++;
		if (caller && !is_allocators_own(allocator, caller, address) && ++calls == MIN_CALLS)
			return caller;
	}
	return NULL;
}
