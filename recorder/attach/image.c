#include "recorder/attach/image.h"

#include <string.h>

/* A row of the table in .eh_frame_hdr. Both are offsets from that section's start. */
struct function_row {
	int32_t start, description;
};

static bool read_target(void *target, uint64_t address, void *out, size_t size)
{
	return target_read(target, address, out, size);
}

static void read_frame_header(struct image *image, uint64_t address, uint64_t size)
{
	/* Version 1, then the encodings that every linker uses: pcrel sdata4, udata4, datarel sdata4. */
	static const uint8_t usual_format[] = { 1, 0x1b, 0x03, 0x3b };
	struct {
		uint8_t format[4];
		uint32_t frames, count;
	} header;

	if (!target_read(image->target, address, &header, sizeof(header)) ||
	    memcmp(header.format, usual_format, sizeof(usual_format)) != 0 ||
	    header.count > size / sizeof(struct function_row))
		return;
	image->frame_header = address;
	image->function_rows = address + sizeof(header);
	image->function_count = header.count;
}

bool image_read(struct image *image, const struct target *target, uint64_t header)
{
	Elf64_Phdr segment;

	*image = (struct image){ .target = target, .elf = { .read = read_target, .source = (void *)target } };
	if (elf_object_open(&image->elf, header) != ELF_HEADER_OK)
		return false;
	for (size_t i = 0; elf_object_segment(&image->elf, i, &segment); i++) {
		uint64_t address = image->elf.bias + segment.p_vaddr;

		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X) {
			image->code.start = image->code.start ?: address;
			image->code.end = address + segment.p_memsz;
		} else if (segment.p_type == PT_GNU_EH_FRAME) {
			read_frame_header(image, address, segment.p_memsz);
		}
	}
	return image->code.start;
}

Elf64_Sym image_symbol(const struct image *image, const char *name)
{
	uint64_t address = elf_object_find_symbol(&image->elf, name);
	Elf64_Sym symbol;

	if (!address || !target_read(image->target, address, &symbol, sizeof(symbol)))
		return (Elf64_Sym){ 0 };
	symbol.st_value += image->elf.bias;
	return symbol;
}

uint64_t image_function_start(const struct image *image, uint64_t address)
{
	uint64_t best = 0;

	for (uint32_t low = 0, high = image->function_count; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		struct function_row row;

		if (!target_read(image->target, image->function_rows + middle * sizeof(row), &row, sizeof(row)))
			return 0;
		if (image->frame_header + row.start <= address) {
			best = image->frame_header + row.start;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return best;
}

uint64_t image_find_code(const struct image *image, const char *bytes, size_t size)
{
	char piece[4096]; /* piecemeal, since what we read becomes resident in the target */

	for (uint64_t at = image->code.start; at + size <= image->code.end; at += sizeof(piece) - size) {
		size_t length = MIN(sizeof(piece), image->code.end - at);

		if (!target_read(image->target, at, piece, length))
			break;

		const char *found = memmem(piece, length, bytes, size);

		if (found)
			return at + (found - piece);
	}
	return 0;
}

uint32_t image_debugger_word(const struct image *libc, const char *name, size_t index, uint32_t former)
{
	uint64_t address = image_symbol(libc, name).st_value;
	uint32_t word;

	return address && target_read(libc->target, address + index * sizeof(word), &word, sizeof(word)) ? word
	                                                                                                 : former;
}
