#include "preload/elf_image.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol/elf_hash.h"

enum { VERSION_HIDDEN = 0x8000 };

#define for_each_segment(segment, image)                                                                               \
	for (const ElfW(Phdr) *segment = (image)->segments; segment < (image)->segments + (image)->segment_count;      \
	     segment++)

bool elf_image_open_with(struct elf_image *image, const struct link_map *map, struct segments segments)
{
	*image = (struct elf_image){ map, segments.first, segments.count, .start = UINTPTR_MAX };
	if (!map->l_ld)
		return false;
	for_each_segment(segment, image) {
		if (segment->p_type != PT_LOAD)
			continue;
		image->start = MIN(image->start, map->l_addr + segment->p_vaddr);
		image->end = MAX(image->end, map->l_addr + segment->p_vaddr + segment->p_memsz);
	}
	image->symbols = elf_image_table(image, DT_SYMTAB);
	image->strings = elf_image_table(image, DT_STRTAB);
	return image->symbols && image->strings;
}

bool elf_image_open(struct elf_image *image, const struct link_map *map)
{
	return link_map_at((uintptr_t)map->l_ld) && elf_image_open_with(image, map, link_map_segments(map));
}

bool elf_image_at(struct elf_image *image, const void *address)
{
	const struct link_map *map = link_map_at((uintptr_t)address);

	return map && elf_image_open_with(image, map, link_map_segments(map));
}

const ElfW(Phdr) *elf_image_segment(const struct elf_image *image, uint32_t type)
{
	for_each_segment(segment, image)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

uintptr_t elf_image_number(const struct elf_image *image, int tag)
{
	for (const ElfW(Dyn) *entry = image->map->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

void *elf_image_table(const struct elf_image *image, int tag)
{
	uintptr_t address = elf_image_number(image, tag);

	/* The loader adds the load bias to these entries only where the dynamic section is writable. */
	return (void *)(address == 0 || address >= image->start ? address : address + image->map->l_addr);
}

static const uint32_t *buckets_of(const struct gnu_hash_header *table)
{
	return (const uint32_t *)((const ElfW(Addr) *)(table + 1) + table->bloom_words);
}

static bool ends_chain(const struct gnu_hash_header *table, size_t symbol)
{
	return buckets_of(table)[table->bucket_count + symbol - table->first_symbol] & 1;
}

size_t elf_image_symbol_count(const struct elf_image *image)
{
	const struct gnu_hash_header *table = elf_image_table(image, DT_GNU_HASH);
	const uint32_t *old_table = elf_image_table(image, DT_HASH);
	size_t last = 0;

	if (!table)
		return old_table ? old_table[1] : 0;
	for (size_t bucket = 0; bucket < table->bucket_count; bucket++)
		last = MAX(last, buckets_of(table)[bucket]);
	while (last > 0 && !ends_chain(table, last))
		last++;
	return last + 1;
}

ElfW(Sym) *elf_image_find(const struct elf_image *image, const char *name)
{
	const struct gnu_hash_header *table = elf_image_table(image, DT_GNU_HASH);
	size_t count = table ? SIZE_MAX : elf_image_symbol_count(image);
	size_t index = !table ? 1 : table->bucket_count ? buckets_of(table)[gnu_hash(name) % table->bucket_count] : 0;
	ElfW(Sym) *hidden = NULL;

	/* The rare module without a GNU hash table is searched from end to end. */
	for (; index > 0 && index < count; index++) {
		ElfW(Sym) *symbol = &image->symbols[index];

		if (symbol->st_shndx != SHN_UNDEF && strcmp(image->strings + symbol->st_name, name) == 0) {
			const ElfW(Versym) *versions = elf_image_table(image, DT_VERSYM);

			if (!versions || !(versions[index] & VERSION_HIDDEN))
				return symbol;
			hidden = symbol;
		}
		if (table && ends_chain(table, index))
			break;
	}
	return hidden;
}

size_t elf_image_build_id(const struct elf_image *image, const uint8_t **build_id)
{
	for_each_segment(segment, image) {
		const char *notes = (const char *)(image->map->l_addr + segment->p_vaddr);
		size_t alignment = segment->p_align == 8 ? 8 : 4;

		for (size_t at = 0; segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
			const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
			size_t value_at = (at + sizeof(*note) + note->n_namesz + alignment - 1) & -alignment;

			at = (value_at + note->n_descsz + alignment - 1) & -alignment;
			if (value_at + note->n_descsz <= segment->p_memsz && note->n_type == NT_GNU_BUILD_ID &&
			    note->n_namesz == sizeof("GNU") && memcmp(note + 1, "GNU", sizeof("GNU")) == 0) {
				*build_id = (const uint8_t *)notes + value_at;
				return note->n_descsz;
			}
		}
	}
	return 0;
}

/* What the loader left on the page that holds `address`; PROT_NONE if it is not part of the module. */
static int protection_at(const struct elf_image *image, uintptr_t address, uintptr_t page_mask)
{
	int protection = PROT_NONE;
	bool relocated_read_only = false;

	for_each_segment(segment, image) {
		uintptr_t start = image->map->l_addr + segment->p_vaddr, end = start + segment->p_memsz;

		if (segment->p_type == PT_LOAD && address >= start && address < end)
			protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			             (segment->p_flags & PF_X ? PROT_EXEC : 0);
		if (segment->p_type == PT_GNU_RELRO && address >= (start & page_mask) && address < (end & page_mask))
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
	/* relaxed: other threads may use either value, as long as it is whole. */
	__atomic_store_n(slot, value, __ATOMIC_RELAXED);
	if (read_only)
		syscall(SYS_mprotect, page, page_bytes, protection);
	return true;
}
