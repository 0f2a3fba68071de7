#include "symbols/dwarf/image.h"

#include <assert.h>
#include <string.h>

struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + DWARF_SECTION_COUNT]; /* after the null section and that of the names */
	char names[192];
};

static_assert(sizeof(struct headers) + _Alignof(struct headers) <= IMAGE_VIEW_BYTES, "a view must fit its room");

void dwarf_image_create(struct dwarf_image *image, size_t size)
{
	*image = (struct dwarf_image){ .memory = xcalloc(size, 1), .size = size, .room = size };
}

void dwarf_image_destroy(struct dwarf_image *image)
{
	vec_for(view, &image->views) {
		dwarf_end(view->dwarf);
		elf_end(view->elf);
	}
	vec_free(&image->views);
	free(image->memory);
	*image = (struct dwarf_image){ 0 };
}

uint8_t *dwarf_image_take(struct dwarf_image *image, size_t size)
{
	assert(size <= image->room);
	image->room -= size;
	return image->memory + image->room;
}

struct cursor dwarf_image_copy(struct dwarf_image *image, struct cursor bytes)
{
	size_t size = cursor_left(&bytes);

	return cursor_over(size > 0 ? memcpy(dwarf_image_take(image, size), bytes.next, size) : NULL, size);
}

static void write_headers(struct headers *headers, const struct cursor parts[DWARF_SECTION_COUNT])
{
	Elf64_Shdr *section = &headers->sections[1];
	char *name = headers->names + 1;

	*section++ = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
		                   .sh_offset = offsetof(struct headers, names),
		                   .sh_size = sizeof(headers->names) };
	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++) {
		if (cursor_left(&parts[id]) == 0)
			continue;
		*section++ = (Elf64_Shdr){ .sh_name = name - headers->names,
			                   .sh_type = SHT_PROGBITS,
			                   .sh_offset = parts[id].next - (const uint8_t *)headers,
			                   .sh_size = cursor_left(&parts[id]) };
		name = stpcpy(name, section_name(id)) + 1;
	}
	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, OUR_ELF_BYTE_ORDER, EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct headers, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = section - headers->sections,
		.e_shstrndx = 1,
	};
}

Dwarf *dwarf_image_view(struct dwarf_image *image, const struct cursor parts[DWARF_SECTION_COUNT])
{
	void *headers = dwarf_image_take(image, sizeof(struct headers) + image->room % _Alignof(struct headers));

	write_headers(headers, parts);

	Elf *elf = elf_memory(headers, image->size - image->room);

	vec_push(&image->views, (struct view){ elf, elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL });
	return vec_last(&image->views)->dwarf;
}
