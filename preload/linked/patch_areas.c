#include "preload/linked/patch_areas.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/linkage.h"
#include "preload/linked/collector.h"
#include "preload/linked/patched_calls.h"
#include "preload/system.h"

enum { PATCH_WAIT_MS = 20000 };

static const struct patch_area *_Atomic areas[MAX_MODULES];

static bool is_seen_by_hooks(const struct link_map *map)
{
	uintptr_t address = (uintptr_t)map->l_ld;

	return code_range_holds(linkage.libc, address) || code_range_holds(linkage.loader, address) ||
	       code_range_holds(linkage.own, address) || code_range_holds(linkage.allocator, address) ||
	       (map == linkage.bypass && map->l_name[0]);
}

void patch_area_describe(struct module_record *record, const struct link_map *map)
{
	const struct patch_area *area = areas[record->id];

	record->may_hide_allocator = !is_seen_by_hooks(map);
	record->is_patched = area && area->is_patched;
	record->is_running = map != link_map_being_loaded && (shim.has_started || map->l_name[0]);
}

/* The recorder judges for each function whether a jump can reach the area. The module's data must be in reach too. */
static bool is_within_reach(const struct elf_image *image, uintptr_t area)
{
	const uintptr_t data_reach = UINT64_C(1) << 30;

	return MAX(area, image->elf.start) - MIN(area, image->elf.start) < ENTRY_PATCH_REACH &&
	       MAX(area + PATCH_AREA_BYTES, image->elf.end) - MIN(area, image->elf.start) < data_reach;
}

/* Below the module, where neither the break nor a stack will grow. The kernel takes an address as a hint. */
static const struct patch_area *map_near(const struct elf_image *image)
{
	uintptr_t start = image->elf.start & -(uintptr_t)PATCH_AREA_BYTES;

	for (uintptr_t distance = PATCH_AREA_BYTES; distance < MIN(start, ENTRY_PATCH_REACH); distance *= 2) {
		long area = syscall(SYS_mmap, start - distance, PATCH_AREA_BYTES, PROT_READ | PROT_EXEC,
		                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (area == -1)
			break;
		if (is_within_reach(image, area))
			return (const struct patch_area *)area;
		syscall(SYS_munmap, area, PATCH_AREA_BYTES);
	}
	return NULL;
}

void patch_area_offer(const struct elf_image *image, shim_module_id id, struct ring_writer *writer, bool may_wait)
{
	struct patch_area_record record = { .module = id, .is_waiting = may_wait };
	const struct patch_area *none = NULL, *area = areas[id] ? NULL : map_near(image);

	if (area && !atomic_compare_exchange_strong(&areas[id], &none, area))
		syscall(SYS_munmap, area, PATCH_AREA_BYTES);
	record.area = (uintptr_t)areas[id];
#if HAVE_ENTRY_PATCH
	patched_entries_describe(&record);
#endif
	if (ring_writer_send(writer, RECORD_PATCH_AREA, &record, sizeof(record), NULL) && may_wait)
		ring_writer_flush(writer, PATCH_WAIT_MS);
}

void patch_area_release(shim_module_id id)
{
	const struct patch_area *area = atomic_exchange(&areas[id], NULL);
	KEEP_ERRNO;

	if (area) {
		collector_forget(area);
		syscall(SYS_munmap, area, PATCH_AREA_BYTES);
	}
}
