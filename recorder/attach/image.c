#include "recorder/attach/image.h"

#include <string.h>

#include "common/protocol/elf_hash.h"

/* The target's memory is input like any other, so every walk through it has a bound. */
enum { MAX_SEGMENTS = 64, MAX_DYNAMIC_ENTRIES = 4096, MAX_HASH_CHAIN = 4096, MAX_SYMBOL_BYTES = 64 };
enum { VERSION_HIDDEN = 0x8000 };

/* A row of the table in .eh_frame_hdr. Both are offsets from that section's start. */
struct function_row {
	int32_t start, description;
};

static void read_dynamic(struct image *image)
{
	Elf64_Dyn entry;

	for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
		if (!target_read(image->target, image->dynamic + i * sizeof(entry), &entry, sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			return;

		/* The loader relocates these in place, unless they are read-only. */
		uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < image->bias ? image->bias : 0);

		if (entry.d_tag == DT_SYMTAB)
			image->symbols = address;
		else if (entry.d_tag == DT_STRTAB)
			image->strings = address;
		else if (entry.d_tag == DT_GNU_HASH)
			image->gnu_hash = address;
		else if (entry.d_tag == DT_HASH)
			image->sysv_hash = address;
		else if (entry.d_tag == DT_VERSYM)
			image->versions = address;
	}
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
	Elf64_Ehdr elf;
	Elf64_Phdr segments[MAX_SEGMENTS];

	*image = (struct image){ .target = target };
	if (!target_read(target, header, &elf, sizeof(elf)) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
	    elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_phnum > MAX_SEGMENTS ||
	    !target_read(target, header + elf.e_phoff, segments, elf.e_phnum * sizeof(*segments)))
		return false;
	for (size_t i = elf.e_phnum; i-- > 0;)
		if (segments[i].p_type == PT_LOAD)
			image->bias = header - (segments[i].p_vaddr - segments[i].p_offset);
	for (const Elf64_Phdr *segment = segments; segment < segments + elf.e_phnum; segment++) {
		uint64_t address = image->bias + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			image->code.start = image->code.start ?: address;
			image->code.end = address + segment->p_memsz;
		} else if (segment->p_type == PT_DYNAMIC) {
			image->dynamic = address;
			read_dynamic(image);
		} else if (segment->p_type == PT_GNU_EH_FRAME) {
			read_frame_header(image, address, segment->p_memsz);
		}
	}
	return image->code.start;
}

/* 0 if it cannot be read, which ends every walk of a hash table. */
static uint32_t table_word(const struct image *image, uint64_t table, uint64_t index)
{
	uint32_t word;

	return target_read(image->target, table + index * sizeof(word), &word, sizeof(word)) ? word : 0;
}

/* Sets *found if the symbol defines the name. Returns whether that ends the search: an old version does not. */
static bool take_definition(const struct image *image, uint32_t index, const char *name, Elf64_Sym *found)
{
	Elf64_Sym symbol;
	Elf64_Versym version = 0;
	char text[MAX_SYMBOL_BYTES];
	size_t size = strlen(name) + 1;

	if (size > sizeof(text) ||
	    !target_read(image->target, image->symbols + index * sizeof(symbol), &symbol, sizeof(symbol)) ||
	    symbol.st_shndx == SHN_UNDEF || !target_read(image->target, image->strings + symbol.st_name, text, size) ||
	    memcmp(text, name, size) != 0)
		return false;
	*found = symbol;
	found->st_value += image->bias;
	if (image->versions)
		target_read(image->target, image->versions + index * sizeof(version), &version, sizeof(version));
	return !(version & VERSION_HIDDEN);
}

static Elf64_Sym search_gnu_hash(const struct image *image, const char *name)
{
	struct {
		uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
	} header;
	Elf64_Sym found = { 0 };
	uint32_t hash = gnu_hash(name);

	if (!target_read(image->target, image->gnu_hash, &header, sizeof(header)) || !header.bucket_count)
		return found;

	uint64_t buckets = image->gnu_hash + sizeof(header) + header.bloom_words * sizeof(uint64_t);
	uint32_t index = table_word(image, buckets, hash % header.bucket_count);

	for (size_t step = 0; index && step < MAX_HASH_CHAIN; step++) {
		uint32_t link = table_word(image, buckets, (uint64_t)header.bucket_count + index - header.first_symbol);

		if ((link | 1) == (hash | 1) && take_definition(image, index, name, &found))
			break;
		index = link & 1 ? 0 : index + 1;
	}
	return found;
}

static Elf64_Sym search_sysv_hash(const struct image *image, const char *name)
{
	enum { HEADER_WORDS = 2 };
	uint64_t bucket_count = table_word(image, image->sysv_hash, 0);
	Elf64_Sym found = { 0 };
	uint32_t hash = 0;

	if (!bucket_count)
		return found;
	for (const char *letter = name; *letter; letter++) {
		hash = (hash << 4) + (uint8_t)*letter;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}

	uint32_t index = table_word(image, image->sysv_hash, HEADER_WORDS + hash % bucket_count);

	for (size_t step = 0; index && step < MAX_HASH_CHAIN; step++) {
		if (take_definition(image, index, name, &found))
			break;
		index = table_word(image, image->sysv_hash, HEADER_WORDS + bucket_count + index);
	}
	return found;
}

Elf64_Sym image_symbol(const struct image *image, const char *name)
{
	return image->gnu_hash ? search_gnu_hash(image, name) : search_sysv_hash(image, name);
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
