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

static uint64_t table_entry(struct cursor table, uint64_t index, size_t size)
{
	table = cursor_from(table, index * size);
	return cursor_fixed(&table, size);
}

/* DWARF's DW_SECT_ numbers, which older releases of dwarf.h lack. */
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8 };

/* The section that a column of a package's index stands for, or SECTION_COUNT. */
static enum section_id column_section(uint64_t column, uint64_t version)
{
	switch (column) {
	case COLUMN_INFO:
		return SECTION_INFO;
	case COLUMN_ABBREV:
		return SECTION_ABBREV;
	case COLUMN_STR_OFFSETS:
		return SECTION_STR_OFFSETS;
	case COLUMN_RNGLISTS:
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
static bool narrow_to_unit(struct cursor *parts, struct cursor index, uint64_t id)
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

		struct cursor part = cursor_from(parts[section], table_entry(offsets, row * columns + column, word));

		parts[section] = cursor_take(&part, table_entry(index, (row - 1) * columns + column, word));
	}
	return true;
}

static size_t total_size(const struct cursor parts[DWARF_SECTION_COUNT])
{
	size_t size = 0;

	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++)
		size += cursor_left(&parts[id]);
	return size;
}

/* A new image has spare room as large as the common sections, which bounds the cost of copying those. */
static struct dwarf_image *dwarf_image_with_room(struct split_source *source, size_t room)
{
	if (source->images.count > 0 && vec_last(&source->images)->room >= room)
		return vec_last(&source->images);

	struct cursor *common = source->common;
	struct dwarf_image image;

	/* Addresses, and before DWARF 5 ranges, stay with the skeletons. */
	common[SECTION_ADDR] = section_prefix(&source->skeletons->sections[SECTION_ADDR], UINT64_MAX);
	common[SECTION_RANGES] = section_prefix(&source->skeletons->sections[SECTION_RANGES], UINT64_MAX);
	if (source->package)
		common[SECTION_STR] = elf_file_read(source->package, SECTION_STR);
	dwarf_image_create(&image, 2 * total_size(common) + room);
	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++)
		common[id] = dwarf_image_copy(&image, common[id]);
	vec_push(&source->images, image);
	return vec_last(&source->images);
}

/* libdw joins the halves only of files that it opens itself. So it is shown the unit with all that it refers to. */
static Dwarf *view_unit(const struct wanted *wanted, struct cursor parts[DWARF_SECTION_COUNT], bool is_packaged)
{
	struct split_source *source = wanted->source;
	struct dwarf_image *image = dwarf_image_with_room(source, total_size(parts) + IMAGE_VIEW_BYTES);
	uint64_t addresses =
		die_number(wanted->skeleton, DW_AT_addr_base) ?: die_number(wanted->skeleton, DW_AT_GNU_addr_base);
	uint64_t ranges = die_number(wanted->skeleton, DW_AT_GNU_ranges_base);

	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++)
		parts[id] = dwarf_image_copy(image, parts[id]);
	/* Cut at the skeleton's bases, these need no further offset. */
	parts[SECTION_ADDR] = cursor_from(source->common[SECTION_ADDR], addresses);
	parts[SECTION_RANGES] = cursor_from(source->common[SECTION_RANGES], ranges);
	if (is_packaged)
		parts[SECTION_STR] = source->common[SECTION_STR];
	return dwarf_image_view(image, parts);
}

static bool open_in(struct elf_file *file, void *context)
{
	const struct wanted *wanted = context;
	struct split_unit *unit = wanted->unit;
	bool is_packaged = file == wanted->source->package;
	struct cursor parts[DWARF_SECTION_COUNT] = { 0 };

	for (enum section_id id = 0; id < DWARF_SECTION_COUNT; id++)
		if (id != SECTION_LINE && !(id == SECTION_STR && is_packaged))
			parts[id] = elf_file_read(file, id);
	if (is_packaged && !narrow_to_unit(parts, elf_file_read(file, SECTION_CU_INDEX), wanted->id))
		return false;
	unit->file.dwarf = view_unit(wanted, parts, is_packaged);
	for (unit->end = 0; unit->file.dwarf && dwarf_file_unit(&unit->file, unit->end, &unit->root, &unit->end);)
		if (unit_id(&unit->root) == wanted->id)
			return true;
	unit->file.dwarf = NULL;
	return false;
}

static bool is_package(struct elf_file *file, void *context UNUSED)
{
	return file->headers[SECTION_CU_INDEX];
}

static struct elf_file *package_of(struct split_source *source)
{
	if (!source->sought_package) {
		AUTO_FREE char *path = xasprintf("%s.dwp", source->origin->path);

		source->package = locate_split_dwarf(source->origin, path, is_package, NULL);
		source->sought_package = true;
	}
	return source->package;
}

struct split_unit split_unit_open(struct split_source *source, Dwarf_Die *skeleton)
{
	const char *name = die_string(skeleton, DW_AT_dwo_name) ?: die_string(skeleton, DW_AT_GNU_dwo_name);
	struct split_unit unit = { 0 };
	struct wanted wanted = { source, &unit, skeleton, unit_id(skeleton) };

	if (!name || (package_of(source) && open_in(source->package, &wanted)))
		return unit;

	const char *folder = *name == '/' ? NULL : die_string(skeleton, DW_AT_comp_dir);
	AUTO_FREE char *path = folder ? xasprintf("%s/%s", folder, name) : xstrdup(name);

	elf_file_close(locate_split_dwarf(source->origin, path, open_in, &wanted));
	if (!unit.file.dwarf && !source->noted_absence) {
		origin_note(source->origin, "Inlined functions are missing in %s: no matching %s was found.",
		            source->origin->path, path);
		source->noted_absence = true;
	}
	return unit;
}

void split_source_destroy(struct split_source *source)
{
	vec_for(image, &source->images)
		dwarf_image_destroy(image);
	vec_free(&source->images);
	elf_file_close(source->package);
}
