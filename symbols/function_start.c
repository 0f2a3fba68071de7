#include "symbols/function_start.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_FUNCTION_BYTES = 1 << 24 };

/* .eh_frame_hdr, in the one encoding that linkers write. Sorted entries follow. */
struct index_header {
	uint8_t version, pointer_encoding, count_encoding, entry_encoding;
	int32_t eh_frame;
	uint32_t count;
};

struct index_entry {
	int32_t function, description; /* from the start of the section */
};

uint32_t distance_into_function(struct elf_file *file, uint64_t address)
{
	struct cursor in = elf_file_read(file, SECTION_EH_FRAME_HDR);
	struct index_header header;
	GElf_Shdr section;
	uint64_t distance = 0;

	if (cursor_left(&in) < sizeof(header) || !gelf_getshdr(file->headers[SECTION_EH_FRAME_HDR], &section))
		return 0;
	memcpy(&header, cursor_take(&in, sizeof(header)).next, sizeof(header));
	if (header.version != 1 || (header.pointer_encoding & 7) != DW_EH_PE_udata4 ||
	    header.count_encoding != DW_EH_PE_udata4 || header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return 0;
	for (size_t low = 0, high = MIN(header.count, cursor_left(&in) / sizeof(struct index_entry)); low < high;) {
		size_t middle = low + (high - low) / 2;
		struct index_entry entry;

		memcpy(&entry, in.next + middle * sizeof(entry), sizeof(entry));
		if (section.sh_addr + (uint64_t)entry.function <= address) {
			distance = address - (section.sh_addr + (uint64_t)entry.function);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return distance < MAX_FUNCTION_BYTES ? distance : 0;
}
