/* One ELF file in memory, and the sections in it that matter for symbols. */
#pragma once
#include <gelf.h>

#include "symbols/pin.h"
#include "symbols/section.h"

enum { OUR_ELF_BYTE_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB };

enum section_id {
	/* Those that libdw is shown */
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_LINE_STR,
	SECTION_STR_OFFSETS,
	SECTION_ADDR,
	SECTION_RANGES,
	SECTION_RNGLISTS,
	SECTION_LINE,
	/* The others */
	SECTION_ARANGES,
	SECTION_CU_INDEX,
	SECTION_SUP,
	SECTION_SYMTAB,
	SECTION_DYNSYM,
	SECTION_DEBUGLINK,
	SECTION_DEBUGALTLINK,
	SECTION_DEBUGDATA,
	SECTION_EH_FRAME_HDR,
	SECTION_COUNT,
	DWARF_SECTION_COUNT = SECTION_ARANGES,
};

struct elf_file {
	Elf *elf;
	char *path;
	char *build_id; /* lower-case hex; "" if it has none */
	struct cursor bytes;
	Elf_Scn *headers[SECTION_COUNT]; /* NULL: absent or empty */
	bool has_compressed_sections;

	struct section inflated[SECTION_COUNT]; /* these own their data */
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

const char *section_name(enum section_id id);

/* For these two, a section that is absent or unreadable is empty. The second inflates it, once. */
struct stored_section elf_file_stored(const struct elf_file *file, enum section_id id);
struct cursor elf_file_read(struct elf_file *file, enum section_id id);

/* The caller frees it. */
char *hex_text(struct cursor bytes);
