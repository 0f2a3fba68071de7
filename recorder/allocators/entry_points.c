#include "recorder/allocators/entry_points.h"

#include <stdio.h>
#include <string.h>

#include "common/base/sorted.h"
#include "common/protocol/affix.h"
#include "recorder/allocators/inlining.h"

struct known_name {
	const char *name;
	enum call_shape shape;
	unsigned argument_count;
};

/* These may have a prefix: any that jemalloc was built with, or "tc_" or "mi_". */
static const struct known_name c_names[] = {
	{ "malloc", SHAPE_ALLOCATES_A, 1 },
	{ "calloc", SHAPE_ALLOCATES_A_TIMES_B, 2 },
	{ "realloc", SHAPE_RESIZES_TO_B, 2 },
	{ "reallocarray", SHAPE_RESIZES_TO_B_TIMES_C, 3 },
	{ "memalign", SHAPE_ALLOCATES_B, 2 },
	{ "aligned_alloc", SHAPE_ALLOCATES_B, 2 },
	{ "posix_memalign", SHAPE_ALLOCATES_C_INTO_A, 3 },
	{ "valloc", SHAPE_ALLOCATES_A, 1 },
	{ "pvalloc", SHAPE_ALLOCATES_A, 1 },
	{ "free", SHAPE_FREES, 1 },
	{ "cfree", SHAPE_FREES, 1 },
	{ "free_sized", SHAPE_FREES, 2 },
	{ "free_aligned_sized", SHAPE_FREES, 3 },
	{ "mallocx", SHAPE_ALLOCATES_A, 2 },
	{ "rallocx", SHAPE_RESIZES_TO_B, 3 },
	{ "dallocx", SHAPE_FREES, 2 },
	{ "sdallocx", SHAPE_FREES, 3 },
	/* Redis adds these to its jemalloc. */
	{ "malloc_with_usize", SHAPE_ALLOCATES_A, 2 },
	{ "calloc_with_usize", SHAPE_ALLOCATES_A_TIMES_B, 3 },
	{ "realloc_with_usize", SHAPE_RESIZES_TO_B, 4 },
	{ "free_with_usize", SHAPE_FREES, 2 },
	{ 0 },
};

static const struct known_name mimalloc_names[] = {
	{ "mi_zalloc", SHAPE_ALLOCATES_A, 1 },
	{ "mi_malloc_small", SHAPE_ALLOCATES_A, 1 },
	{ "mi_zalloc_small", SHAPE_ALLOCATES_A, 1 },
	{ "mi_malloc_aligned", SHAPE_ALLOCATES_A, 2 },
	{ "mi_zalloc_aligned", SHAPE_ALLOCATES_A, 2 },
	{ "mi_malloc_aligned_at", SHAPE_ALLOCATES_A, 3 },
	{ "mi_zalloc_aligned_at", SHAPE_ALLOCATES_A, 3 },
	{ "mi_new", SHAPE_ALLOCATES_A, 1 },
	{ "mi_new_nothrow", SHAPE_ALLOCATES_A, 1 },
	{ "mi_new_aligned", SHAPE_ALLOCATES_A, 2 },
	{ "mi_new_aligned_nothrow", SHAPE_ALLOCATES_A, 2 },
	{ "mi_new_n", SHAPE_ALLOCATES_A_TIMES_B, 2 },
	{ "mi_mallocn", SHAPE_ALLOCATES_A_TIMES_B, 2 },
	{ "mi_calloc_aligned", SHAPE_ALLOCATES_A_TIMES_B, 3 },
	{ "mi_strdup", SHAPE_COPIES_TEXT, 1 },
	{ "mi_strndup", SHAPE_COPIES_TEXT, 2 },
	{ "strdup", SHAPE_COPIES_TEXT, 1 },
	{ "strndup", SHAPE_COPIES_TEXT, 2 },
	{ "mi_rezalloc", SHAPE_RESIZES_TO_B, 2 },
	{ "mi_realloc_aligned", SHAPE_RESIZES_TO_B, 3 },
	{ "mi_reallocn", SHAPE_RESIZES_TO_B_TIMES_C, 3 },
	{ "mi_recalloc", SHAPE_RESIZES_TO_B_TIMES_C, 3 },
	{ "mi_free_size", SHAPE_FREES, 2 },
	{ "mi_free_aligned", SHAPE_FREES, 2 },
	{ "mi_free_size_aligned", SHAPE_FREES, 3 },
	{ 0 },
};

static const struct known_name tcmalloc_names[] = {
	{ "tc_new", SHAPE_ALLOCATES_A, 1 },   { "tc_newarray", SHAPE_ALLOCATES_A, 1 }, { "tc_delete", SHAPE_FREES, 1 },
	{ "tc_deletearray", SHAPE_FREES, 1 }, { "tc_delete_sized", SHAPE_FREES, 2 },   { 0 },
};

static const struct known_name boehm_names[] = {
	{ "GC_malloc", SHAPE_ALLOCATES_A, 1 },
	{ "GC_malloc_atomic", SHAPE_ALLOCATES_A, 1 },
	{ "GC_malloc_uncollectable", SHAPE_ALLOCATES_A, 1 },
	{ "GC_malloc_atomic_uncollectable", SHAPE_ALLOCATES_A, 1 },
	{ "GC_malloc_ignore_off_page", SHAPE_ALLOCATES_A, 1 },
	{ "GC_malloc_atomic_ignore_off_page", SHAPE_ALLOCATES_A, 1 },
	{ "GC_malloc_kind", SHAPE_ALLOCATES_A, 2 },
	{ "GC_generic_malloc", SHAPE_ALLOCATES_A, 2 },
	{ "GC_gcj_malloc", SHAPE_ALLOCATES_A, 2 },
	{ "GC_realloc", SHAPE_RESIZES_TO_B, 2 },
	{ "GC_free", SHAPE_FREES, 1 },
	{ "GC_set_on_collection_event", SHAPE_SETS_COLLECTOR_CALLBACK, 1 },
	{ 0 },
};

/* What may follow the first parameter of operator new or delete, and how many more that makes. */
static const struct known_name operator_endings[] = {
	{ "", 0, 0 },
	{ "m", 0, 1 },
	{ "RKSt9nothrow_t", 0, 1 },
	{ "St11align_val_t", 0, 1 },
	{ "mSt11align_val_t", 0, 2 },
	{ "St11align_val_tRKSt9nothrow_t", 0, 2 },
	{ 0 },
};

static const struct {
	const char *name, *message;
	const struct known_name *own_names;
	const char *mapping_code[5]; /* parts of the names */
} families[] = {
	[FAMILY_NONE] = { .name = "" },
	[FAMILY_OWN] = { .name = "its own malloc" },
	[FAMILY_GLIBC] = { .name = "glibc's malloc" },
	[FAMILY_JEMALLOC] = { "jemalloc",
	                      "<jemalloc>: ",
	                      NULL,
	                      { "os_pages_", "pages_map", "pages_commit", "pages_boot", "alloc_dss" } },
	[FAMILY_MIMALLOC] = { "mimalloc", "mimalloc: ", mimalloc_names, { "unix_mmap", "mi_os_", "mi_prim_" } },
	[FAMILY_TCMALLOC] = { "tcmalloc",
	                      "tcmalloc: ",
	                      tcmalloc_names,
	                      { "SysAllocator", "TCMalloc_System", "tcmalloc_internal" } },
	[FAMILY_BOEHM] = { "Boehm's collector",
	                   NULL,
	                   boehm_names,
	                   { "GC_unix_", "GC_scratch_alloc", "GC_expand_hp", "GC_remap", "GC_unmap" } },
};

/* What a first look at the names shows. */
struct survey {
	unsigned families; /* a bit for each */
	bool has_malloc, has_free, exports_malloc;
	char jemalloc_prefix[32];
	uint64_t usable_size, prefixed_usable_size, mimalloc_usable_size;
};

const char *allocator_family_name(enum allocator_family family)
{
	return families[family].name;
}

static void survey_name(struct survey *survey, struct linked_allocator *allocator, const char *name,
                        const Elf64_Sym *symbol)
{
	size_t length = strnlen(name, sizeof(survey->jemalloc_prefix) + strlen("dallocx"));

	if (strcmp(name, "malloc") == 0) {
		survey->has_malloc = true;
		survey->exports_malloc |= ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
	} else if (strcmp(name, "free") == 0) {
		survey->has_free = true;
	} else if (!name[length] && ends_with(name, "sdallocx")) {
		survey->families |= 1u << FAMILY_JEMALLOC;
		snprintf(survey->jemalloc_prefix, sizeof(survey->jemalloc_prefix), "%.*s",
		         (int)(length - strlen("sdallocx")), name);
	} else if (strcmp(name, "malloc_usable_size") == 0) {
		survey->usable_size = symbol->st_value;
	} else if (strcmp(name, "mi_usable_size") == 0) {
		survey->mimalloc_usable_size = symbol->st_value;
	} else if (strcmp(name, "mi_free") == 0) {
		survey->families |= 1u << FAMILY_MIMALLOC;
	} else if (strcmp(name, "tc_free") == 0 || strcmp(name, "TCMallocInternalFree") == 0) {
		survey->families |= 1u << FAMILY_TCMALLOC;
	} else if (strcmp(name, "gnu_get_libc_version") == 0) {
		survey->families |= 1u << FAMILY_GLIBC;
	} else if (strcmp(name, "GC_enumerate_reachable_objects_inner") == 0) {
		allocator->list_survivors = symbol->st_value;
	} else if (strcmp(name, "GC_get_on_collection_event") == 0) {
		allocator->get_callback = symbol->st_value;
	} else if (strcmp(name, "GC_set_on_collection_event") == 0) {
		allocator->set_callback = symbol->st_value;
	} else if (strcmp(name, "PyGILState_GetThisThreadState") == 0) {
		allocator->is_python = true;
	}
}

/* A library that exports a malloc of its own is either among those that the hooks see, or unused. */
static struct survey survey_symbols(struct linked_allocator *allocator, const struct elf_symbols *symbols,
                                    bool is_executable)
{
	struct survey survey = { 0 };

	for (size_t i = 0; i < symbols->count; i++) {
		const char *name = elf_function_name(symbols, &symbols->items[i]);

		if (name && !(name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')))
			survey_name(&survey, allocator, name, &symbols->items[i]);
	}
	if (allocator->is_python)
		survey.families &= ~(1u << FAMILY_MIMALLOC);
	/* A module's blocks are either all collected or none. */
	if (!survey.families && allocator->list_survivors && allocator->get_callback && allocator->set_callback)
		survey.families = 1u << FAMILY_BOEHM;
	else
		allocator->list_survivors = 0;
	if (!survey.families && survey.has_malloc && survey.has_free && (is_executable || !survey.exports_malloc))
		survey.families = 1u << FAMILY_OWN;
	return survey;
}

static const struct known_name *find_name(const struct known_name *list, const char *prefix, const char *name)
{
	if (!list || !starts_with(name, prefix))
		return NULL;
	for (name += strlen(prefix); list->name; list++)
		if (strcmp(name, list->name) == 0)
			return list;
	return NULL;
}

static bool is_operator(const char *name, struct known_name *found)
{
	const struct known_name *allocates =
		find_name(operator_endings, "_Znwm", name) ?: find_name(operator_endings, "_Znam", name);
	const struct known_name *frees =
		find_name(operator_endings, "_ZdlPv", name) ?: find_name(operator_endings, "_ZdaPv", name);

	if (frees)
		*found = (struct known_name){ name, SHAPE_FREES, 1 + frees->argument_count };
	else if (allocates && allocates->name[0] != 'm')
		*found = (struct known_name){ name, SHAPE_ALLOCATES_A, 1 + allocates->argument_count };
	return found->name;
}

static bool is_entry_point(const struct survey *survey, const char *name, struct known_name *found)
{
	const char *prefixes[] = {
		[FAMILY_JEMALLOC] = survey->jemalloc_prefix, [FAMILY_MIMALLOC] = "mi_", [FAMILY_TCMALLOC] = "tc_"
	};
	bool is_collector = survey->families == 1u << FAMILY_BOEHM;
	const struct known_name *known = is_collector ? NULL : find_name(c_names, "", name);

	for (size_t family = 0; family < LENGTH(families) && !known; family++) {
		if (!(survey->families & 1u << family))
			continue;
		known = find_name(families[family].own_names, "", name);
		if (!known && family < LENGTH(prefixes) && prefixes[family])
			known = find_name(c_names, prefixes[family], name);
	}
	*found = known ? *known : (struct known_name){ 0 };
	return known || (!is_collector && is_operator(name, found));
}

static bool is_mapping_code(const struct survey *survey, const char *name)
{
	for (size_t family = 0; family < LENGTH(families); family++)
		for (size_t i = 0; survey->families & 1u << family && i < LENGTH(families[0].mapping_code); i++)
			if (families[family].mapping_code[i] && strstr(name, families[family].mapping_code[i]))
				return true;
	return false;
}

/* Beside a prefixed allocator, an operator delete may be the C++ library's, whose blocks are glibc's. */
static uint64_t usable_size_for(const struct survey *survey, const char *name)
{
	if (starts_with(name, "mi_"))
		return survey->mimalloc_usable_size;
	if (survey->jemalloc_prefix[0] && starts_with(name, survey->jemalloc_prefix))
		return survey->prefixed_usable_size;
	return survey->has_malloc && !starts_with(name, "GC_") ? survey->usable_size : 0;
}

static void collect(struct linked_allocator *allocator, const struct elf_symbols *symbols, struct survey *survey)
{
	enum { MAX_LISTED = 4096 };
	size_t kept = 0;

	for (const Elf64_Sym *symbol = symbols->items; symbol < symbols->items + symbols->count; symbol++) {
		const char *name = elf_function_name(symbols, symbol);
		struct address_range code = { symbol->st_value, symbol->st_value + symbol->st_size };
		struct known_name known;

		if (name && allocator->entries.count < MAX_LISTED && is_entry_point(survey, name, &known)) {
			vec_push(&allocator->entries,
			         (struct entry_point){ code, known.shape, known.argument_count, 0, "" });
			snprintf(vec_last(&allocator->entries)->name, sizeof(allocator->entries.items->name), "%s",
			         name);
		} else if (name && starts_with(name, survey->jemalloc_prefix) &&
		           strcmp(name + strlen(survey->jemalloc_prefix), "malloc_usable_size") == 0) {
			survey->prefixed_usable_size = symbol->st_value;
		} else if (name && allocator->mapping_code.count < MAX_LISTED && is_mapping_code(survey, name)) {
			vec_push(&allocator->mapping_code, code);
		}
	}
	vec_for(entry, &allocator->entries)
		entry->usable_size = usable_size_for(survey, entry->name);
	vec_sort(&allocator->entries, by_leading_number);
	vec_for(entry, &allocator->entries) {
		struct entry_point *last = kept ? &allocator->entries.items[kept - 1] : NULL;

		if (last && last->code.start == entry->code.start)
			last->argument_count = MAX(last->argument_count, entry->argument_count);
		else
			allocator->entries.items[kept++] = *entry;
	}
	allocator->entries.count = kept;
}

static uint64_t header_address(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; i < UINT16_MAX && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			return segment.p_vaddr - segment.p_offset;
	return 0;
}

void linked_allocator_find(struct linked_allocator *allocator, int fd, bool is_executable)
{
	Elf *elf = elf_open_for_symbols(fd);

	*allocator = (struct linked_allocator){ 0 };
	if (!elf)
		return;
	struct elf_symbols symbols = elf_symbols_read(elf, SHT_SYMTAB);

	allocator->is_stripped = symbols.count == 0;
	if (allocator->is_stripped)
		symbols = elf_symbols_read(elf, SHT_DYNSYM);
	struct survey survey = survey_symbols(allocator, &symbols, is_executable);

	if (survey.families) {
		allocator->header = header_address(elf);
		collect(allocator, &symbols, &survey);
		const char *caller = allocator_inlined_into(elf, &symbols, allocator);

		snprintf(allocator->inlined_into, sizeof(allocator->inlined_into), "%s", caller ?: "");
		allocator->family = allocator->entries.count ? __builtin_ctz(survey.families) : FAMILY_NONE;
	}
	elf_end(elf);
}

void linked_allocator_destroy(struct linked_allocator *allocator)
{
	vec_free(&allocator->entries);
	vec_free(&allocator->mapping_code);
}

enum allocator_family allocator_family_by_messages(int fd)
{
	Elf *elf = elf_open_for_symbols(fd);
	enum allocator_family found = FAMILY_NONE;
	size_t names;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     elf && elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
		Elf_Data *data = name && strcmp(name, ".rodata") == 0 ? elf_rawdata(section, NULL) : NULL;

		for (size_t family = 0; data && data->d_buf && !found && family < LENGTH(families); family++)
			if (families[family].message && memmem(data->d_buf, data->d_size, families[family].message,
			                                       strlen(families[family].message)))
				found = family;
		if (data)
			break;
	}
	elf_end(elf);
	return found;
}
