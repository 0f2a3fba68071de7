#include "preload/attached/unwind_tables.h"

#include "preload/linkage.h"

extern const ElfW(Ehdr) __ehdr_start HIDDEN;

/* Callers may read members that <link.h> leaves out. */
static union {
	struct link_map map;
	char room[2048];
} own;

/* Only what an unwinder needs. Other readers would expect a dynamic section that the loader has relocated. */
static ElfW(Phdr) shown[2];
enum { CODE, UNWIND_TABLE };

void unwind_tables_prepare(void)
{
	uintptr_t bias = (uintptr_t)&__ehdr_start;
	struct segments all = { (const ElfW(Phdr) *)(bias + __ehdr_start.e_phoff), __ehdr_start.e_phnum };

	shown[CODE] = (ElfW(Phdr)){ .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_align = LARGEST_PAGE_BYTES };
	for (const ElfW(Phdr) *segment = all.first; segment < all.first + all.count; segment++) {
		if (segment->p_type == PT_GNU_EH_FRAME)
			shown[UNWIND_TABLE] = *segment;
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
			shown[CODE].p_memsz = shown[CODE].p_filesz = segment->p_vaddr + segment->p_memsz;
	}
	own.map = (struct link_map){ .l_addr = bias, .l_name = ATTACHED_SHIM_FILE_NAME, .l_ld = _DYNAMIC };
	link_maps_add_unlisted(&own.map, all);
}

HOOK(HOOK_PROCESS, int, _dl_find_object, void *address, struct found_object *found)
{
	uintptr_t bias = own.map.l_addr;

	if ((uintptr_t)address - bias >= shown[CODE].p_memsz)
		return next__dl_find_object(address, found);
	*found = (struct found_object){ 0, bias, bias + shown[CODE].p_memsz, &own.map,
		                        bias + shown[UNWIND_TABLE].p_vaddr };
	return 0;
}

HOOK(HOOK_PROCESS, int, dl_iterate_phdr, int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
	struct dl_phdr_info module = { .dlpi_addr = own.map.l_addr,
		                       .dlpi_name = own.map.l_name,
		                       .dlpi_phdr = shown,
		                       .dlpi_phnum = LENGTH(shown) };

	/* Without the counts of loads and unloads, libgcc leaves its cache alone, which needs the loader's lock. */
	return next_dl_iterate_phdr(visit, context)
	               ?: visit(&module, offsetof(struct dl_phdr_info, dlpi_adds), context);
}
