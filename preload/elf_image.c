#include "preload/elf_image.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Starting up opens the same few modules dozens of times. */
static struct elf_image kept[8];
static _Atomic size_t kept_count;

void elf_image_keep(const struct link_map *map)
{
	/* release: pairs with elf_image_open_with(). */
	if (map && kept_count < LENGTH(kept) && elf_image_open(&kept[kept_count], map))
		atomic_fetch_add_explicit(&kept_count, 1, memory_order_release);
}

bool elf_image_open_with(struct elf_image *image, const struct link_map *map, struct segments segments)
{
	for (size_t i = 0, count = atomic_load_explicit(&kept_count, memory_order_acquire); i < count; i++) {
		if (kept[i].map == map) {
			*image = kept[i];
			return true;
		}
	}
	*image = (struct elf_image){
		map, { .bias = map->l_addr, .segments = (uintptr_t)segments.first, .segment_count = segments.count }
	};
	if (!map->l_ld)
		return false;
	elf_object_scan(&image->elf);
	return image->elf.symbols && image->elf.strings;
}

bool elf_image_open(struct elf_image *image, const struct link_map *map)
{
	return (map == link_map_being_loaded || link_map_at((uintptr_t)map->l_ld)) &&
	       elf_image_open_with(image, map, link_map_segments(map));
}

bool elf_image_at(struct elf_image *image, const void *address)
{
	const struct link_map *map = link_map_at((uintptr_t)address);

	return map && elf_image_open_with(image, map, link_map_segments(map));
}

/* What the loader left on the page that holds `address`; PROT_NONE if it is not part of the module. */
static int protection_at(const struct elf_image *image, uintptr_t address, uintptr_t page_mask)
{
	int protection = PROT_NONE;
	bool relocated_read_only = false;
	ElfW(Phdr) segment;

	for (size_t i = 0; elf_object_segment(&image->elf, i, &segment); i++) {
		uintptr_t start = image->map->l_addr + segment.p_vaddr, end = start + segment.p_memsz;

		if (segment.p_type == PT_LOAD && address >= start && address < end)
			protection = PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
			             (segment.p_flags & PF_X ? PROT_EXEC : 0);
		if (segment.p_type == PT_GNU_RELRO && address >= (start & page_mask) && address < (end & page_mask))
			relocated_read_only = true;
	}
	return relocated_read_only ? PROT_READ : protection;
}

bool elf_image_patch(const struct elf_image *image, uintptr_t *slot, uintptr_t value)
{
	uintptr_t page_bytes = getpagesize(), page = (uintptr_t)slot & -page_bytes;
	int protection = protection_at(image, (uintptr_t)slot, -page_bytes);
	bool read_only = !(protection & PROT_WRITE);

	if (protection == PROT_NONE ||
	    (read_only && syscall(SYS_mprotect, page, page_bytes, protection | PROT_WRITE) != 0))
		return false;
	/* Other threads may use either value. They must see the slots change in order: see linkage_bind_weak(). */
	__atomic_store_n(slot, value, __ATOMIC_RELEASE);
	if (read_only)
		syscall(SYS_mprotect, page, page_bytes, protection);
	return true;
}
