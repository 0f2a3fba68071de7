#include "preload/linkage.h"

#include <gnu/libc-version.h>
#include <string.h>

extern const struct hook __start_xtrack_hooks[] HIDDEN;
extern const struct hook __stop_xtrack_hooks[] HIDDEN;

#define for_each_hook(hook) for (const struct hook *hook = __start_xtrack_hooks; hook < __stop_xtrack_hooks; hook++)

struct linkage linkage;

static const struct link_map *own_map, *first_map, *libc_map, *loader_map;
static const struct link_map *last_searched;

static struct code_range range_of(const struct elf_image *image)
{
	return (struct code_range){ image->elf.start, image->elf.end - image->elf.start };
}

static void *address_of(const struct elf_image *image, const ElfW(Sym) *symbol)
{
	void *address = (void *)(image->map->l_addr + symbol->st_value);

	return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? linkage_call_resolver((uintptr_t)address) : address;
}

/* The loader lists modules in the order in which it searches them. */
static ElfW(Sym) *find_from(const struct link_map *map, const char *name, struct elf_image *image)
{
	for (; map; map = map == last_searched ? NULL : map->l_next) {
		ElfW(Sym) *symbol = map != own_map && elf_image_open(image, map) ? elf_image_find(image, name) : NULL;

		if (symbol)
			return symbol;
	}
	return NULL;
}

void *linkage_find(const char *name)
{
	struct elf_image image;
	const ElfW(Sym) *symbol = find_from(first_map, name, &image);
	void *address = symbol ? address_of(&image, symbol) : NULL;

#ifdef XTRACK_ATTACHED
	/* As with a definition that is redirected. */
	address = dispatch_hook_of(name, address) ?: address;
#endif
	return address;
}

/* The loader is among the modules that the program started with, and so is all that comes before it or libc. */
void linkage_search_only_first_modules(void)
{
	int unseen = (libc_map != NULL) + (loader_map != NULL);

	for (const struct link_map *map = first_map; map; map = map->l_next) {
		unseen -= map == libc_map || map == loader_map;
		if (unseen == 0) {
			last_searched = map;
			return;
		}
	}
}

static void find_base_modules(void)
{
	struct elf_image image;

	if (elf_image_at(&image, &linkage)) {
		own_map = image.map;
		linkage.own = range_of(&image);
		linkage.own_path = own_map->l_name;
	}
	first_map = _r_debug.r_map;
	if (elf_image_at(&image, gnu_get_libc_version())) {
		libc_map = image.map;
		linkage.libc = range_of(&image);
	}
	if (elf_image_at(&image, (void *)_r_debug.r_brk)) {
		loader_map = image.map;
		linkage.loader = range_of(&image);
	}
	for (const struct link_map *map = own_map; map && !shim.preloaded; map = map->l_next)
		shim.preloaded = map == libc_map;
	/* These two came with the program, and so did all that is listed before them. */
	elf_image_keep(libc_map);
	elf_image_keep(loader_map);
	for (const struct link_map *map = first_map; map && loader_map && map != libc_map && map != loader_map;
	     map = map->l_next)
		elf_image_keep(map);
}

/* A big program has hundreds of modules before libc, so each is opened once, not once per hook. */
static void resolve_in(const struct elf_image *image, bool allocator_entries)
{
	for_each_hook(hook) {
		if (*hook->next || (hook->class == HOOK_ALLOCATOR) != allocator_entries)
			continue;

		const ElfW(Sym) *symbol = elf_image_find(image, hook->name);

		*hook->next = symbol ? address_of(image, symbol) : NULL;
	}
}

/* jemalloc, mimalloc or tcmalloc. */
static bool is_known_allocator(const struct elf_image *image)
{
	return elf_image_find(image, "mallctl") || elf_image_find(image, "mi_malloc") ||
	       elf_image_find(image, "tc_malloc");
}

void linkage_resolve(void)
{
	struct elf_image image;

	find_base_modules();
#ifdef XTRACK_ATTACHED
	linkage_search_only_first_modules();
	linkage.allocator = dispatch_allocator_code();
#endif

	const struct link_map *after_shim = (shim.preloaded ? own_map : first_map)->l_next;

	for (const struct link_map *map = after_shim; map; map = map == libc_map ? NULL : map->l_next)
		if (elf_image_open(&image, map))
			resolve_in(&image, false);
	if (!find_from(after_shim, "malloc", &image))
		return;

	const struct link_map *allocator = image.map;

	if (allocator != libc_map) {
		linkage.other_allocator = allocator;
		linkage.allocator = range_of(&image);
		linkage.is_allocator_known = is_known_allocator(&image);
		resolve_in(&image, true);
	}
	/* Nothing can come between an executable and its own malloc. */
	if (find_from(first_map, "malloc", &image) && (image.map != allocator || image.map == first_map))
		linkage.bypass = image.map;
}

static bool is_redirected(const struct hook *hook)
{
	return *hook->next && (hook->class == HOOK_MEMORY || hook->class == HOOK_ALLOCATOR);
}

/* From now on, looking the name up in the module that defines it finds the hook. */
static void redirect_definition(const struct hook *hook)
{
	struct elf_image image;
	ElfW(Sym) *symbol = elf_image_at(&image, *hook->next) ? elf_image_find(&image, hook->name) : NULL;

	if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
		elf_image_patch(&image, (uintptr_t *)&symbol->st_value, (uintptr_t)hook->function - image.map->l_addr);
}

/* `weak_name` is NULL unless the slot is for a weak reference. */
typedef const void *slot_mapper(const void *value, const char *weak_name, const void *context);

static void map_slot(const struct elf_image *image, const ElfW(Rela) *entry, slot_mapper *map, const void *context)
{
	uintptr_t *slot = (uintptr_t *)(image->map->l_addr + entry->r_offset);
	const ElfW(Sym) *symbol = (const ElfW(Sym) *)(uintptr_t)image->elf.symbols + ELF64_R_SYM(entry->r_info);
	bool is_weak = symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK;
	const char *weak_name = is_weak ? (const char *)(uintptr_t)image->elf.strings + symbol->st_name : NULL;
	const void *replacement =
		(uintptr_t)slot % sizeof(*slot) == 0 ? map((const void *)*slot, weak_name, context) : NULL;

	if (replacement)
		elf_image_patch(image, slot, (uintptr_t)replacement);
}

/* Going by a slot's value covers the PLT, -fno-plt, function pointers in data, and aliases such as __libc_malloc. */
static void map_relocated_slots(const struct elf_image *image, slot_mapper *map, const void *context)
{
	const struct {
		const ElfW(Rela) *entries;
		size_t first, count;
	} tables[] = {
		{ (const void *)(uintptr_t)elf_object_table(&image->elf, DT_JMPREL), 0,
		  elf_object_number(&image->elf, DT_PLTRELSZ) / sizeof(ElfW(Rela)) },
		{ (const void *)(uintptr_t)elf_object_table(&image->elf, DT_RELA),
		  elf_object_number(&image->elf, DT_RELACOUNT),
		  elf_object_number(&image->elf, DT_RELASZ) / sizeof(ElfW(Rela)) },
	};

	for (size_t table = 0; table < LENGTH(tables); table++) {
		for (size_t i = tables[table].first; tables[table].entries && i < tables[table].count; i++) {
			const ElfW(Rela) *entry = &tables[table].entries[i];

			if (ELF64_R_SYM(entry->r_info) != 0)
				map_slot(image, entry, map, context);
		}
	}
}

/* `bounds` encloses all the functions that are redirected, which rules out most slots at once. */
static const void *hook_for(const void *function, const char *weak_name UNUSED, const void *bounds)
{
	if (!code_range_holds(*(const struct code_range *)bounds, (uintptr_t)function))
		return NULL;
	for_each_hook(hook)
		if (*hook->next == function && is_redirected(hook))
			return hook->function;
	return NULL;
}

/* dl_iterate_phdr calls this with the module list locked. */
static int redirect_modules(struct dl_phdr_info *info UNUSED, size_t size UNUSED, void *bounds)
{
	struct elf_image image;

	for (const struct link_map *map = first_map; map; map = map->l_next)
		if (map != own_map && elf_image_open(&image, map))
			map_relocated_slots(&image, hook_for, bounds);
	return 1;
}

void linkage_redirect(void)
{
	uintptr_t lowest = UINTPTR_MAX, highest = 0;

	for_each_hook(hook) {
		if (!is_redirected(hook))
			continue;
		redirect_definition(hook);
		lowest = MIN(lowest, (uintptr_t)*hook->next);
		highest = MAX(highest, (uintptr_t)*hook->next);
	}
	if (linkage.other_allocator)
		dl_iterate_phdr(redirect_modules, &(struct code_range){ lowest, highest - lowest + 1 });
}

static const void *diversion_for(const void *function, const char *weak_name UNUSED, const void *context)
{
	const void *const *from_and_to = context;

	return function == from_and_to[0] ? from_and_to[1] : NULL;
}

void linkage_divert(const struct elf_image *image, const void *from, const void *to)
{
	map_relocated_slots(image, diversion_for, (const void *[]){ from, to });
}

static const void *binding_for(const void *value, const char *weak_name, const void *function_named)
{
	const void *function = weak_name ? ((const void *(*)(const char *))function_named)(weak_name) : NULL;

	return function == value ? NULL : function;
}

/* The slot that a call goes through comes before the one that the caller tests. */
void linkage_bind_weak(const void *(*function_named)(const char *name))
{
	struct elf_image image;

	for (const struct link_map *map = first_map; map; map = map == last_searched ? NULL : map->l_next)
		if (elf_image_open(&image, map))
			map_relocated_slots(&image, binding_for, (const void *)function_named);
}
