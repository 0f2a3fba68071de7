#include "symbols/dwarf/dwarf_file.h"

#include <dwarf.h>

#include "symbols/dwarf/encoding.h"

enum {
	LONGEST_INITIAL_LENGTH = 12,
	MOST_VIEWS = 112, /* each is 1.5 times as long as the last, so these reach 2^64 */
};

struct cursor section_contribution(struct section *section, uint64_t offset, size_t *offset_size)
{
	struct cursor in = cursor_from(section_prefix(section, offset + LONGEST_INITIAL_LENGTH), offset);
	uint64_t length = cursor_initial_length(&in, offset_size);

	if (!in.failed && length <= section->size)
		in.end = section_prefix(section, in.next - section->data + length).end;
	return cursor_take(&in, length);
}

static bool is_whole_abbrev_table(struct cursor in)
{
	while (cursor_varint(&in) != 0) {
		uint64_t attribute, form;

		cursor_varint(&in);
		cursor_take(&in, 1);
		do {
			attribute = cursor_varint(&in);
			form = cursor_varint(&in);
			if (form == DW_FORM_implicit_const)
				cursor_varint(&in);
		} while (attribute != 0 || form != 0);
	}
	return !in.failed;
}

static void reach_abbrev_table(struct section *abbrev, uint64_t offset)
{
	for (size_t before = SIZE_MAX; abbrev->ready < abbrev->size && abbrev->ready != before;) {
		before = abbrev->ready;
		if (!is_whole_abbrev_table(cursor_from(section_prefix(abbrev, 0), offset)))
			section_prefix(abbrev, offset < before ? before + (before - offset) : offset + 1);
	}
}

/* Inflates the units up to the one at `offset`, and their abbreviations. Returns where those that are whole end. */
static uint64_t inflate_units(struct dwarf_file *file, uint64_t offset)
{
	struct section *info = &file->sections[SECTION_INFO];
	uint64_t end = file->reached, last_table = 0;
	size_t offset_size;

	while (end <= offset) {
		struct cursor unit = section_contribution(info, end, &offset_size);

		if (cursor_fixed(&unit, sizeof(uint16_t)) >= 5)
			cursor_take(&unit, 2); /* the unit's type and address size */

		uint64_t table = cursor_fixed(&unit, offset_size);

		if (unit.failed)
			break;
		last_table = MAX(last_table, table);
		end = unit.end - info->data;
	}
	reach_abbrev_table(&file->sections[SECTION_ABBREV], last_table);
	return end;
}

static bool add_view(struct dwarf_file *file, uint64_t units_end)
{
	struct section *lines = &file->sections[SECTION_LINE];
	struct cursor parts[DWARF_SECTION_COUNT];

	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++) {
		bool is_lazy = id == SECTION_INFO || id == SECTION_ABBREV || id == SECTION_LINE;

		parts[id] = section_prefix(&file->sections[id], is_lazy ? 0 : UINT64_MAX);
	}
	parts[SECTION_INFO] = cursor_take(&parts[SECTION_INFO], units_end);
	/*
	 * libdw is never asked for lines, but checks offsets against their section. With the spare byte that is never
	 * empty, which makes libdw accept a dwz file of nothing but strings.
	 */
	parts[SECTION_LINE] = cursor_over(lines->data, lines->size + 1);

	Dwarf *view = dwarf_image_view(&file->image, parts);

	file->reached = units_end;
	file->dwarf = view ?: file->dwarf;
	return view;
}

/* Returns whether the view grew. libdw reads the headers of all earlier units for each view, so they must be few. */
static bool extend_view(struct dwarf_file *file, uint64_t offset)
{
	if (!file->image.memory)
		return false;

	uint64_t end = inflate_units(file, MAX(offset, file->reached + file->reached / 2));

	return end > file->reached && add_view(file, end);
}

/* Call it before any use of `dwarf`, since either file may have a new view. */
static void link_shared(struct dwarf_file *file)
{
	if (file->shared)
		dwarf_setalt(file->dwarf, file->shared->dwarf);
}

/* libdw would seek a missing dwz file without our checks. It refuses one that has no units. */
static bool can_read_in_place(const struct elf_file *elf, bool has_shared)
{
	return !elf->has_compressed_sections && elf->headers[SECTION_INFO] &&
	       (has_shared || !(elf->headers[SECTION_DEBUGALTLINK] || elf->headers[SECTION_SUP]));
}

bool dwarf_file_open(struct dwarf_file *file, struct elf_file *elf, struct dwarf_file *shared)
{
	struct stored_section stored[DWARF_SECTION_COUNT];
	size_t size = (size_t)MOST_VIEWS * IMAGE_VIEW_BYTES;

	*file = (struct dwarf_file){ .shared = shared };
	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++) {
		stored[id] = elf_file_stored(elf, id);
		size += stored[id].size + 1;
	}
	if (can_read_in_place(elf, shared)) {
		for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++)
			file->sections[id] = section_over(stored[id].bytes);
		file->dwarf = dwarf_begin_elf(elf->elf, DWARF_C_READ, NULL);
		return file->dwarf;
	}
	dwarf_image_create(&file->image, size);
	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++)
		file->sections[id] = section_start(stored[id], dwarf_image_take(&file->image, stored[id].size + 1));
	return add_view(file, inflate_units(file, 0));
}

void dwarf_file_close(struct dwarf_file *file)
{
	if (!file->image.memory)
		dwarf_end(file->dwarf);
	dwarf_image_destroy(&file->image);
	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++)
		section_end(&file->sections[id]);
}

bool dwarf_file_unit(struct dwarf_file *file, uint64_t offset, Dwarf_Die *root, uint64_t *next)
{
	Dwarf_Off end;
	size_t header_size;

	if (offset >= file->reached)
		extend_view(file, offset);
	link_shared(file);
	if (dwarf_nextcu(file->dwarf, offset, &end, &header_size, NULL, NULL, NULL) != 0 || end <= offset)
		return false;
	*next = end;
	return dwarf_offdie(file->dwarf, offset + header_size, root);
}

static bool has_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute)
{
	/* The first call reads only the abbreviation, so it is the quicker way to learn of an absence. */
	return dwarf_hasattr(die, name) && dwarf_attr(die, name, attribute);
}

static bool has_view(const struct dwarf_file *file, const Dwarf *dwarf)
{
	vec_for(view, &file->image.views)
		if (view->dwarf == dwarf)
			return true;
	return dwarf == file->dwarf;
}

/* libdw does not tell where a reference leads unless it can get there, so the view grows until it can. */
static bool follow_beyond_view(struct dwarf_file *file, Dwarf_Die *die, Dwarf_Attribute *reference, Dwarf_Die *target)
{
	struct dwarf_file *from = has_view(file, dwarf_cu_getdwarf(die->cu)) ? file : file->shared;
	struct dwarf_file *to = dwarf_whatform(reference) == DW_FORM_ref_addr ? from : from->shared;
	unsigned attribute = dwarf_whatattr(reference);
	Dwarf_Die same;

	for (bool is_longer = to; is_longer; is_longer = extend_view(to, 0)) {
		link_shared(file);
		if (dwarf_offdie(from->dwarf, dwarf_dieoffset(die), &same) && dwarf_attr(&same, attribute, reference) &&
		    dwarf_formref_die(reference, target))
			return true;
	}
	return false;
}

bool dwarf_file_follow(struct dwarf_file *file, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute reference;
	Dwarf_Die target;

	if (!has_attribute(die, attribute, &reference))
		return false;

	unsigned form = dwarf_whatform(&reference);

	/* Type units hold no code. Most releases of libdw seek a supplementary file's DIE in the main file. */
	if (form == DW_FORM_ref_sig8 || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
		return false;
	if (!dwarf_formref_die(&reference, &target) && !follow_beyond_view(file, die, &reference, &target))
		return false;
	*die = target;
	return true;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return has_attribute(die, attribute, &found) ? dwarf_formstring(&found) : NULL;
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return has_attribute(die, attribute, &found) && dwarf_formudata(&found, &value) == 0 ? value : 0;
}
