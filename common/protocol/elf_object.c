#include "common/protocol/elf_object.h"

#include <string.h>

enum {
	MAX_SEGMENTS = 65536 / sizeof(ElfW(Phdr)), /* as in the kernel */
	MAX_DYNAMIC_ENTRIES = 4096,
	MAX_CHAIN = 4096,
	MAX_BUCKETS = 1 << 22,
	MAX_NOTES = 256, /* in one segment */
	VERSION_HIDDEN = 0x8000,
};

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/* 0 if it cannot be read. */
ALWAYS_INLINE uint32_t read_word(const struct elf_object *elf, uint64_t array, uint64_t index)
{
	uint32_t word;

	return elf_object_read(elf, array, index, &word, sizeof(word)) ? word : 0;
}

/* Not strcmp: a sanitizer may call the shim while it starts, before its wrapper of that function works. */
static bool are_equal(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;
	return *a == *b;
}

static bool has_text_at(const struct elf_object *elf, uint64_t position, const char *text)
{
	char piece[32];

	if (!elf->read)
		return are_equal((const char *)(uintptr_t)position, text);
	for (size_t done = 0, size = strlen(text) + 1; done < size; done += sizeof(piece)) {
		size_t length = MIN(size - done, sizeof(piece));

		if (!elf->read(elf->source, position + done, piece, length) || memcmp(piece, text + done, length) != 0)
			return false;
	}
	return true;
}

ElfW(Phdr) elf_object_find_segment(const struct elf_object *elf, uint32_t type)
{
	ElfW(Phdr) segment;

	for (size_t i = 0; elf_object_segment(elf, i, &segment); i++)
		if (segment.p_type == type)
			return segment;
	return (ElfW(Phdr)){ 0 };
}

static uint64_t position_of_segment(const struct elf_object *elf, const ElfW(Phdr) *segment)
{
	return elf->is_file ? segment->p_offset : elf->bias + segment->p_vaddr;
}

static uint64_t offset_in_file(const struct elf_object *elf, uint64_t address)
{
	ElfW(Phdr) segment;

	for (size_t i = 0; elf_object_segment(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

/* The loader adds the bias to a dynamic entry only where the dynamic section is writable. */
ALWAYS_INLINE uint64_t position_of_table(const struct elf_object *elf, uint64_t address)
{
	if (address == 0)
		return 0;
	if (elf->is_file)
		return offset_in_file(elf, address);
	return address >= elf->start ? address : address + elf->bias;
}

uint64_t elf_object_number(const struct elf_object *elf, int64_t tag)
{
	ElfW(Dyn) entry;

	for (size_t i = 0; elf_object_dynamic_entry(elf, i, &entry); i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

uint64_t elf_object_table(const struct elf_object *elf, int64_t tag)
{
	return position_of_table(elf, elf_object_number(elf, tag));
}

void elf_object_scan(struct elf_object *elf)
{
	ElfW(Phdr) segment;
	ElfW(Dyn) entry;

	elf->start = UINT64_MAX;
	for (size_t i = 0; elf_object_segment(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD) {
			elf->start = MIN(elf->start, elf->bias + segment.p_vaddr);
			elf->end = MAX(elf->end, elf->bias + segment.p_vaddr + segment.p_memsz);
		} else if (segment.p_type == PT_DYNAMIC) {
			elf->dynamic = position_of_segment(elf, &segment);
			elf->dynamic_count = MIN(segment.p_filesz / sizeof(entry), MAX_DYNAMIC_ENTRIES);
		}
	}
	for (size_t i = 0; elf_object_dynamic_entry(elf, i, &entry); i++) {
		if (entry.d_tag == DT_SYMTAB)
			elf->symbols = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_STRTAB)
			elf->strings = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_VERSYM)
			elf->versions = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_GNU_HASH)
			elf->gnu_hash = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_HASH)
			elf->sysv_hash = entry.d_un.d_ptr;
	}
	elf->symbols = position_of_table(elf, elf->symbols);
	elf->strings = position_of_table(elf, elf->strings);
	elf->versions = position_of_table(elf, elf->versions);
	elf->gnu_hash = position_of_table(elf, elf->gnu_hash);
	elf->sysv_hash = position_of_table(elf, elf->sysv_hash);
}

enum elf_header_check elf_object_open(struct elf_object *elf, uint64_t header_position)
{
	ElfW(Ehdr) header;

	if (!elf_object_read(elf, header_position, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return ELF_HEADER_INVALID;
	if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] || header.e_machine != __ehdr_start.e_machine)
		return ELF_HEADER_OTHER_MACHINE;
	if (header.e_phnum > MAX_SEGMENTS)
		return ELF_HEADER_INVALID;
	elf->segments = header_position + header.e_phoff;
	elf->segment_count = header.e_phnum;
	if (!elf->is_file) {
		ElfW(Phdr) first = elf_object_find_segment(elf, PT_LOAD);

		elf->bias = header_position - (first.p_vaddr - first.p_offset);
	}
	elf_object_scan(elf);
	return ELF_HEADER_OK;
}

/* Sets *found if the symbol defines the name. Returns whether that ends the search: an old version does not. */
static bool take_definition(const struct elf_object *elf, uint32_t index, const char *name, uint64_t *found)
{
	ElfW(Sym) symbol;
	ElfW(Versym) version;

	if (!elf_object_read(elf, elf->symbols, index, &symbol, sizeof(symbol)) || symbol.st_shndx == SHN_UNDEF ||
	    !has_text_at(elf, elf->strings + symbol.st_name, name))
		return false;
	*found = elf->symbols + index * sizeof(symbol);
	return !elf->versions || !elf_object_read(elf, elf->versions, index, &version, sizeof(version)) ||
	       !(version & VERSION_HIDDEN);
}

/* A bucket holds the index of a chain's first symbol. A link holds a symbol's hash, and is odd at a chain's end. */
struct gnu_table {
	uint32_t bucket_count;
	uint64_t buckets, links; /* the links are indexed by symbol */
};

ALWAYS_INLINE bool read_gnu_table(const struct elf_object *elf, struct gnu_table *table)
{
	struct {
		uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
	} header;

	if (!elf_object_read(elf, elf->gnu_hash, 0, &header, sizeof(header)))
		return false;
	table->bucket_count = header.bucket_count;
	table->buckets = elf->gnu_hash + sizeof(header) + header.bloom_words * sizeof(ElfW(Addr));
	table->links = table->buckets + ((uint64_t)header.bucket_count - header.first_symbol) * sizeof(uint32_t);
	return header.bucket_count > 0 && header.bucket_count <= MAX_BUCKETS;
}

static uint64_t search_gnu_table(const struct elf_object *elf, const char *name)
{
	struct gnu_table table;
	uint32_t hash = 5381;
	uint64_t found = 0;

	if (!read_gnu_table(elf, &table))
		return 0;
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;

	uint32_t index = read_word(elf, table.buckets, hash % table.bucket_count), link;

	for (size_t step = 0; index && step < MAX_CHAIN; step++, index++)
		if (!elf_object_read(elf, table.links, index, &link, sizeof(link)) ||
		    ((link | 1) == (hash | 1) && take_definition(elf, index, name, &found)) || link & 1)
			break;
	return found;
}

/* The words of the older table: two counts, the buckets, and for each symbol the next in its chain. */
enum { SYSV_BUCKET_COUNT, SYSV_SYMBOL_COUNT, SYSV_BUCKETS };

static uint64_t search_sysv_table(const struct elf_object *elf, const char *name)
{
	uint64_t bucket_count = read_word(elf, elf->sysv_hash, SYSV_BUCKET_COUNT), found = 0;
	uint32_t hash = 0;

	if (bucket_count == 0)
		return 0;
	for (const char *letter = name; *letter; letter++) {
		hash = (hash << 4) + (uint8_t)*letter;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}

	uint32_t index = read_word(elf, elf->sysv_hash, SYSV_BUCKETS + hash % bucket_count);

	for (size_t step = 0; index && step < MAX_CHAIN && !take_definition(elf, index, name, &found); step++)
		index = read_word(elf, elf->sysv_hash, SYSV_BUCKETS + bucket_count + index);
	return found;
}

uint64_t elf_object_find_symbol(const struct elf_object *elf, const char *name)
{
	if (!elf->symbols || !elf->strings)
		return 0;
	if (elf->gnu_hash)
		return search_gnu_table(elf, name);
	return elf->sysv_hash ? search_sysv_table(elf, name) : 0;
}

size_t elf_object_symbol_count(const struct elf_object *elf)
{
	struct gnu_table table;
	size_t last = 0;
	uint32_t word;

	if (!elf->gnu_hash)
		return elf->sysv_hash ? read_word(elf, elf->sysv_hash, SYSV_SYMBOL_COUNT) : 0;
	if (!read_gnu_table(elf, &table))
		return 0;
	for (size_t i = 0; i < table.bucket_count && elf_object_read(elf, table.buckets, i, &word, sizeof(word)); i++)
		last = MAX(last, word);
	for (size_t step = 0; last > 0 && step < MAX_CHAIN && !(read_word(elf, table.links, last) & 1); step++)
		last++;
	return last + 1;
}

static size_t find_build_id(const struct elf_object *elf, const ElfW(Phdr) *segment, uint64_t *position)
{
	uint64_t notes = position_of_segment(elf, segment), alignment = segment->p_align == 8 ? 8 : 4, at = 0;
	ElfW(Nhdr) note;

	for (size_t count = 0; count < MAX_NOTES && at + sizeof(note) <= segment->p_filesz &&
	                       elf_object_read(elf, notes + at, 0, &note, sizeof(note));
	     count++) {
		uint64_t value_at = (at + sizeof(note) + note.n_namesz + alignment - 1) & -alignment;

		if (value_at + note.n_descsz <= segment->p_filesz && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof("GNU") && has_text_at(elf, notes + at + sizeof(note), "GNU")) {
			*position = notes + value_at;
			return note.n_descsz;
		}
		at = (value_at + note.n_descsz + alignment - 1) & -alignment;
	}
	return 0;
}

size_t elf_object_build_id(const struct elf_object *elf, uint64_t *position)
{
	ElfW(Phdr) segment;
	size_t length = 0;

	for (size_t i = 0; length == 0 && elf_object_segment(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			length = find_build_id(elf, &segment, position);
	return length;
}
