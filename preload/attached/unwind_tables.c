/*
 * The loader does not know this module, yet exceptions, cancellation and backtrace() must get past its frames.
 * So the two functions through which unwinders find a module's tables are hooked.
 */
#include "preload/attached/installation.h"
#include "preload/linkage.h"

extern const ElfW(Ehdr) __ehdr_start HIDDEN;

/* Callers may read members that <link.h> leaves out. */
static union {
	struct link_map map;
	char room[2048];
} own;

static struct segments segments;
static uintptr_t unwind_table, module_bytes;

/* As glibc's loader does. Readers of a dynamic section expect it. */
static void relocate_dynamic_section(uintptr_t bias)
{
	enum { RELR_TAG = 36 };
	static const ElfW(Sxword) tags[] = { DT_HASH, DT_GNU_HASH, DT_PLTGOT, DT_STRTAB, DT_SYMTAB,
		                             DT_RELA, DT_JMPREL,   DT_VERSYM, RELR_TAG };

	for (ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
		for (size_t i = 0; i < LENGTH(tags); i++)
			if (entry->d_tag == tags[i] && entry->d_un.d_ptr != 0 && entry->d_un.d_ptr < bias)
				entry->d_un.d_ptr += bias;
}

void unwind_tables_prepare(void)
{
	uintptr_t bias = (uintptr_t)&__ehdr_start;

	segments = (struct segments){ (const ElfW(Phdr) *)(bias + __ehdr_start.e_phoff), __ehdr_start.e_phnum };
	for (const ElfW(Phdr) *segment = segments.first; segment < segments.first + segments.count; segment++) {
		if (segment->p_type == PT_GNU_EH_FRAME)
			unwind_table = bias + segment->p_vaddr;
		if (segment->p_type == PT_LOAD)
			module_bytes = segment->p_vaddr + segment->p_memsz;
		if (segment->p_type == PT_DYNAMIC && segment->p_flags & PF_W)
			relocate_dynamic_section(bias);
	}
	own.map = (struct link_map){ .l_addr = bias, .l_name = ATTACHED_SHIM_FILE_NAME, .l_ld = _DYNAMIC };
	link_maps_add_unlisted(&own.map, segments);
}

HOOK(HOOK_PROCESS, int, _dl_find_object, void *address, struct found_object *found)
{
	uintptr_t bias = own.map.l_addr;

	if ((uintptr_t)address - bias >= module_bytes)
		return next__dl_find_object(address, found);
	*found = (struct found_object){ 0, bias, bias + module_bytes, &own.map, unwind_table };
	return 0;
}

struct visitor {
	int (*visit)(struct dl_phdr_info *module, size_t size, void *context);
	void *context;
	int result;
};

/* The count of loads includes this module, so that a reader that keeps a list of them renews it. */
static int visit_module(struct dl_phdr_info *module, size_t size, void *argument)
{
	struct visitor *visitor = argument;
	struct dl_phdr_info counted = *module;

	counted.dlpi_adds++;
	return visitor->result = visitor->visit(&counted, MIN(size, sizeof(counted)), visitor->context);
}

/* Called for the loader's first module, so that the visitor runs under the loader's lock, as libgcc's cache needs. */
static int visit_own_module(struct dl_phdr_info *first, size_t size, void *visitor)
{
	struct dl_phdr_info module = { .dlpi_addr = own.map.l_addr,
		                       .dlpi_name = own.map.l_name,
		                       .dlpi_phdr = segments.first,
		                       .dlpi_phnum = segments.count,
		                       .dlpi_adds = first->dlpi_adds,
		                       .dlpi_subs = first->dlpi_subs };

	visit_module(&module, size, visitor);
	return 1;
}

HOOK(HOOK_PROCESS, int, dl_iterate_phdr, int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
	struct visitor visitor = { visit, context, 0 };

	if (next_dl_iterate_phdr(visit_module, &visitor) == 0)
		next_dl_iterate_phdr(visit_own_module, &visitor);
	return visitor.result;
}
