#include "symbols/dwarf/split.h"

#include <dwarf.h>

#include "symbols/dwarf/encoding.h"

struct wanted {
	struct split_source *source;
	struct split_unit *unit;
	Dwarf_Die *skeleton;
	uint64_t id;
};

static uint64_t unit_id(Dwarf_Die *root)
{
	uint64_t id = 0;

	dwarf_cu_info(root->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

static struct section section_over(struct cursor bytes)
{
	return (struct section){ .data = bytes.next, .size = cursor_left(&bytes), .ready = cursor_left(&bytes) };
}

static uint64_t table_entry(struct cursor table, uint64_t index, size_t size)
{
	table = cursor_from(table, index * size);
	return cursor_fixed(&table, size);
}

/* The section that a column of a package's index stands for, or SECTION_COUNT. */
static enum section_id column_section(uint64_t column, uint64_t version)
{
	switch (column) {
	case DW_SECT_INFO:
		return SECTION_INFO;
	case DW_SECT_ABBREV:
		return SECTION_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return SECTION_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return version == 2 ? SECTION_COUNT : SECTION_RNGLISTS;
	default:
		return SECTION_COUNT;
	}
}

/* Counts from 1; 0 if the id is absent. */
static uint64_t find_package_row(struct cursor ids, struct cursor rows, uint64_t slots, uint64_t id)
{
	uint64_t slot = id, stride = id >> 32 | 1;

	for (uint64_t left = ids.failed ? 0 : slots; left > 0; left--, slot += stride) {
		uint64_t row = table_entry(rows, slot & (slots - 1), sizeof(uint32_t));

		if (row == 0 || table_entry(ids, slot & (slots - 1), sizeof(id)) == id)
			return row;
	}
	return 0;
}

/* Narrows a package's sections to the parts that belong to one unit. */
static bool narrow_to_unit(struct section *parts, struct cursor index, uint64_t id)
{
	const size_t word = sizeof(uint32_t);
	uint64_t version = cursor_fixed(&index, word), columns = cursor_fixed(&index, word);
	uint64_t units = cursor_fixed(&index, word), slots = cursor_fixed(&index, word);
	struct cursor ids = cursor_take(&index, slots * sizeof(id)), rows = cursor_take(&index, slots * word);
	struct cursor offsets = cursor_take(&index, (units + 1) * columns * word); /* row 0 names the columns */
	uint64_t row = find_package_row(ids, rows, slots, id);

	if (row == 0 || row > units || index.failed || columns > SECTION_COUNT)
		return false;
	for (uint64_t column = 0; column < columns; column++) {
		enum section_id section = column_section(table_entry(offsets, column, word), version);

		if (section == SECTION_COUNT)
			continue;

		struct cursor part = cursor_from(section_prefix(&parts[section], 0),
		                                 table_entry(offsets, row * columns + column, word));

		parts[section] =
			section_over(cursor_take(&part, table_entry(index, (row - 1) * columns + column, word)));
	}
	return true;
}

/* Addresses, and before DWARF 5 ranges, stay with the skeleton. Cut at its bases, they need no further offset. */
static void borrow_from_skeleton(const struct wanted *wanted)
{
	struct elf_file *file = wanted->source->skeletons;
	uint64_t addresses =
		die_number(wanted->skeleton, DW_AT_addr_base) ?: die_number(wanted->skeleton, DW_AT_GNU_addr_base);
	uint64_t ranges = die_number(wanted->skeleton, DW_AT_GNU_ranges_base);

	wanted->unit->parts[SECTION_ADDR] = section_over(cursor_from(elf_file_read(file, SECTION_ADDR), addresses));
	wanted->unit->parts[SECTION_RANGES] = section_over(cursor_from(elf_file_read(file, SECTION_RANGES), ranges));
}

static bool open_in(struct elf_file *file, void *context)
{
	const struct wanted *wanted = context;
	struct split_unit *unit = wanted->unit;
	struct section *sections[LIBDW_SECTION_COUNT];

	for (enum section_id id = 0; id < LIBDW_SECTION_COUNT; id++) {
		unit->parts[id] = section_over(elf_file_read(file, id));
		sections[id] = &unit->parts[id];
	}
	if (file->headers[SECTION_CU_INDEX] &&
	    !narrow_to_unit(unit->parts, elf_file_read(file, SECTION_CU_INDEX), wanted->id))
		return false;
	borrow_from_skeleton(wanted);
	if (image_open(&unit->image, sections)) {
		for (uint64_t next = 0; image_unit(&unit->image, next, &unit->root, &next);) {
			unit->end = unit->parts[SECTION_INFO].data + next;
			if (unit_id(&unit->root) == wanted->id)
				return true;
		}
	}
	image_close(&unit->image);
	return false;
}

static bool is_package(struct elf_file *file, void *context UNUSED)
{
	return file->headers[SECTION_CU_INDEX];
}

static struct elf_file *package_of(struct split_source *source)
{
	if (!source->sought_package) {
		char *path = xasprintf("%s.dwp", source->origin->path);

		source->package = locate_split_dwarf(source->origin, path, is_package, NULL);
		source->sought_package = true;
		free(path);
	}
	return source->package;
}

struct split_unit *split_unit_open(struct split_source *source, Dwarf_Die *skeleton)
{
	const char *name = die_string(skeleton, DW_AT_dwo_name) ?: die_string(skeleton, DW_AT_GNU_dwo_name);

	if (!name)
		return NULL;

	struct split_unit *unit = xcalloc(1, sizeof(*unit));
	struct wanted wanted = { source, unit, skeleton, unit_id(skeleton) };

	if (package_of(source) && open_in(source->package, &wanted))
		return unit;

	const char *folder = *name == '/' ? NULL : die_string(skeleton, DW_AT_comp_dir);
	char *path = folder ? xasprintf("%s/%s", folder, name) : xstrdup(name);

	unit->own_file = locate_split_dwarf(source->origin, path, open_in, &wanted);
	if (!unit->own_file) {
		if (!source->noted_absence)
			origin_note(source->origin, "Inlined functions are missing in %s: no matching %s was found.",
			            source->origin->path, path);
		source->noted_absence = true;
		free(unit);
		unit = NULL;
	}
	free(path);
	return unit;
}

void split_unit_close(struct split_unit *unit)
{
	if (!unit)
		return;
	image_close(&unit->image);
	elf_file_close(unit->own_file);
	free(unit);
}

void split_source_destroy(struct split_source *source)
{
	elf_file_close(source->package);
}
