#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>

enum { BUILD_ID_MOST_BYTES = 128 };

static const char *const section_names[SECTION_COUNT] = {
	[SECTION_INFO] = ".debug_info",
	[SECTION_ABBREV] = ".debug_abbrev",
	[SECTION_STR] = ".debug_str",
	[SECTION_LINE_STR] = ".debug_line_str",
	[SECTION_STR_OFFSETS] = ".debug_str_offsets",
	[SECTION_ADDR] = ".debug_addr",
	[SECTION_RANGES] = ".debug_ranges",
	[SECTION_RNGLISTS] = ".debug_rnglists",
	[SECTION_LINE] = ".debug_line",
	[SECTION_ARANGES] = ".debug_aranges",
	[SECTION_CU_INDEX] = ".debug_cu_index",
	[SECTION_SUP] = ".debug_sup",
	[SECTION_SYMTAB] = ".symtab",
	[SECTION_DYNSYM] = ".dynsym",
	[SECTION_DEBUGLINK] = ".gnu_debuglink",
	[SECTION_DEBUGALTLINK] = ".gnu_debugaltlink",
	[SECTION_DEBUGDATA] = ".gnu_debugdata",
	[SECTION_EH_FRAME_HDR] = ".eh_frame_hdr",
};

const char *section_name(enum section_id id)
{
	return section_names[id];
}

char *hex_text(struct cursor bytes)
{
	static const char digits[] = "0123456789abcdef";
	size_t count = MIN(cursor_left(&bytes), (size_t)BUILD_ID_MOST_BYTES);
	char *text = xcalloc(2 * count + 1, 1);

	for (size_t i = 0; i < count; i++) {
		text[2 * i] = digits[bytes.next[i] >> 4];
		text[2 * i + 1] = digits[bytes.next[i] & 0xf];
	}
	return text;
}

static const char *name_of(const struct elf_file *file, const GElf_Shdr *header)
{
	size_t names;

	return (elf_getshdrstrndx(file->elf, &names) == 0 ? elf_strptr(file->elf, names, header->sh_name) : NULL) ?: "";
}

/* GNU's older way to mark a compressed section. */
static bool is_zdebug(const char *name)
{
	return strncmp(name, ".zdebug", strlen(".zdebug")) == 0;
}

/* ".zdebug_info" and ".debug_info.dwo" both count as ".debug_info". */
static bool is_named(const char *name, enum section_id id)
{
	const char *wanted = section_names[id] + 1;
	size_t length = strlen(wanted);

	if (name[0] != '.')
		return false;
	name += is_zdebug(name) ? 2 : 1;
	return strncmp(name, wanted, length) == 0 && (name[length] == '\0' || strcmp(name + length, ".dwo") == 0);
}

static void find_sections(struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS || header.sh_size == 0)
			continue;

		const char *name = name_of(file, &header);

		file->has_compressed_sections |= header.sh_flags & SHF_COMPRESSED || is_zdebug(name);
		/* The last one wins: in a .dwo, type units come first in sections of the same name. */
		for (enum section_id id = 0; id < SECTION_COUNT; id++)
			if (is_named(name, id))
				file->headers[id] = section;
	}
}

static bool has_our_byte_order(Elf *elf)
{
	const char *ident = elf_getident(elf, NULL);

	return ident && ident[EI_DATA] == OUR_ELF_BYTE_ORDER;
}

static struct elf_file *parse(struct elf_file *file, void *data, size_t size, const char *path)
{
	const void *id = NULL;

	elf_version(EV_CURRENT);
	file->bytes = cursor_over(data, size);
	file->elf = elf_memory(data, size);
	if (elf_kind(file->elf) != ELF_K_ELF || !has_our_byte_order(file->elf)) {
		elf_file_close(file);
		errno = ENOEXEC;
		return NULL;
	}

	ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);

	file->raw_build_id = cursor_over(id, MAX(id_size, 0));
	file->build_id = hex_text(file->raw_build_id);
	file->path = xstrdup(path);
	find_sections(file);
	return file;
}

static struct elf_file *expand(struct elf_file *file, struct pin *pin, const char *path)
{
	file->pin = pin;
	if (pin->data && pin_expand(pin))
		return parse(file, pin->data, pin->size, path);

	int error = pin->data ? ENOMEM : ENOEXEC;

	elf_file_close(file);
	errno = error;
	return NULL;
}

struct elf_file *elf_file_from_fd(int fd, const char *path)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));

	pin_file(&file->own_pin, fd);
	return expand(file, &file->own_pin, path);
}

struct elf_file *elf_file_from_pin(struct pin *pin, const char *path)
{
	return expand(xcalloc(1, sizeof(struct elf_file)), pin, path);
}

struct elf_file *elf_file_embedded(struct elf_file *file)
{
	buffer bytes = { 0 };

	if (!file->headers[SECTION_DEBUGDATA] || !inflate_xz(elf_file_read(file, SECTION_DEBUGDATA), &bytes)) {
		vec_free(&bytes);
		return NULL;
	}

	struct elf_file *embedded = xcalloc(1, sizeof(*embedded));

	embedded->own_bytes = bytes;
	return parse(embedded, bytes.items, bytes.count, file->path);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		free(file->inflated[id].data);
	elf_end(file->elf);
	if (file->pin == &file->own_pin)
		pin_release(file->pin);
	else if (file->pin)
		pin_shrink(file->pin);
	vec_free(&file->own_bytes);
	free(file->build_id);
	free(file->path);
	free(file);
}

bool elf_file_changed(const struct elf_file *file)
{
	AUTO_FREE char *now = hex_text(file->raw_build_id);

	return strcmp(now, file->build_id) != 0;
}

static struct stored_section read_zdebug_header(struct cursor bytes)
{
	size_t size = 0;

	cursor_take(&bytes, strlen("ZLIB"));
	for (struct cursor digits = cursor_take(&bytes, sizeof(uint64_t)); digits.next < digits.end; digits.next++)
		size = size << 8 | *digits.next;
	return compressed_section(COMPRESSION_ZLIB, bytes, size);
}

struct stored_section elf_file_stored(const struct elf_file *file, enum section_id id)
{
	struct cursor rest = file->bytes;
	GElf_Shdr header;
	GElf_Chdr compression;

	if (!gelf_getshdr(file->headers[id], &header))
		return (struct stored_section){ 0 };
	cursor_take(&rest, header.sh_offset);

	struct cursor bytes = cursor_take(&rest, header.sh_size);

	if (is_zdebug(name_of(file, &header)))
		return read_zdebug_header(bytes);
	if (!(header.sh_flags & SHF_COMPRESSED))
		return (struct stored_section){ COMPRESSION_NONE, bytes, cursor_left(&bytes) };
	if (!gelf_getchdr(file->headers[id], &compression))
		return (struct stored_section){ 0 };
	cursor_take(&bytes, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
	return compressed_section(compression.ch_type, bytes, compression.ch_size);
}

struct cursor elf_file_read(struct elf_file *file, enum section_id id)
{
	struct stored_section stored = elf_file_stored(file, id);

	if (stored.method == COMPRESSION_NONE)
		return stored.bytes;
	if (!file->inflated[id].data)
		file->inflated[id] = section_start(stored, xcalloc(stored.size, 1));
	return section_prefix(&file->inflated[id], UINT64_MAX);
}
