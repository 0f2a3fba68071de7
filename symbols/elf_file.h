/* One ELF file in memory, and the sections in it that matter for symbols. */
#pragma once
#include <gelf.h>

#include "common/bytes.h"
#include "symbols/pin.h"

enum section_id {
	/* Those that libdw reads */
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_LINE_STR,
	SECTION_STR_OFFSETS,
	SECTION_ADDR,
	SECTION_RANGES,
	SECTION_RNGLISTS,
	/* Those that we read */
	SECTION_LINE,
	SECTION_ARANGES,
	SECTION_CU_INDEX,
	SECTION_SYMTAB,
	SECTION_DYNSYM,
	SECTION_DEBUGLINK,
	SECTION_DEBUGALTLINK,
	SECTION_DEBUGDATA,
	SECTION_COUNT,
	LIBDW_SECTION_COUNT = SECTION_LINE,
};

struct section {
	const uint8_t *data; /* never moves; only the first `ready` bytes are filled in */
	size_t size, ready;
	struct inflater *inflater; /* NULL unless the section is compressed */
};

struct elf_file {
	Elf *elf;
	char *path;
	char *build_id; /* lower-case hex; "" if it has none */
	struct cursor bytes;
	Elf_Scn *headers[SECTION_COUNT]; /* NULL: absent or empty */

	struct section sections[SECTION_COUNT];
	struct pin own_pin, *pin;
	buffer own_bytes;
	struct cursor raw_build_id;
};

/* These give NULL for what is not ELF, and set errno to ENOMEM if the file does not fit the address space. */
struct elf_file *elf_file_from_fd(int fd, const char *path);
struct elf_file *elf_file_from_pin(struct pin *pin, const char *path); /* borrows the pin */

/* The file in .gnu_debugdata (MiniDebugInfo), or NULL. */
struct elf_file *elf_file_embedded(struct elf_file *file);

/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* Whether the file was overwritten since it was opened, as far as its build-id tells. */
bool elf_file_changed(const struct elf_file *file);

/* Never NULL: a section that is absent or unreadable is empty. */
struct section *elf_file_section(struct elf_file *file, enum section_id id);
const char *section_name(enum section_id id);

/* Inflates a section up to `end` at least, and gives all that is ready. That is less if it is short or damaged. */
struct cursor section_prefix(struct section *section, uint64_t end);

static inline struct cursor elf_file_read(struct elf_file *file, enum section_id id)
{
	return section_prefix(elf_file_section(file, id), UINT64_MAX);
}

/* The caller frees it. */
char *hex_text(struct cursor bytes);
