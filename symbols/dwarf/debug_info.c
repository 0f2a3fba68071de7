#include "symbols/dwarf/debug_info.h"

#include <dwarf.h>

#include "symbols/dwarf/encoding.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/naming.h"
#include "symbols/dwarf/scopes.h"
#include "symbols/dwarf/split.h"

struct unit {
	struct line_table lines;
	struct scope_index scopes;
	Dwarf *split; /* NULL: its DIEs are in the main file */
};

struct debug_info {
	const struct module_origin *origin;
	struct elf_file *elf, *shared_elf;
	struct dwarf_file file, shared_file;
	struct split_source split_source;
	struct namer namer;
	bool noted_lines, noted_scopes, noted_names;

	/* A value is the complement of a unit's offset: of units that claim the same code, the linker kept the first.
	 */
	span_table spans;
	struct idmap listed; /* the offsets of the units in .debug_aranges */
	bool knows_all_units;
	VEC(struct unit *) units;
	struct idmap unit_by_offset;
};

static void note_unreadable(struct debug_info *info, bool *noted, const char *what)
{
	if (!*noted)
		origin_note(info->origin, "%s are missing in %s: the debug information in %s cannot be read.", what,
		            info->origin->path, info->elf->path);
	*noted = true;
}

static void note_missing_lines(struct debug_info *info)
{
	note_unreadable(info, &info->noted_lines, "Source lines");
}

static void read_address_ranges(struct debug_info *info)
{
	struct cursor in = elf_file_read(info->elf, SECTION_ARANGES);
	size_t offset_size;

	while (cursor_left(&in) > 0) {
		const uint8_t *start = in.next;
		struct cursor set = cursor_take(&in, cursor_initial_length(&in, &offset_size));
		uint64_t version = cursor_fixed(&set, sizeof(uint16_t)), unit = cursor_fixed(&set, offset_size);
		size_t address_size = cursor_fixed(&set, 1), segment_size = cursor_fixed(&set, 1);

		if (version != 2 || segment_size != 0 || (address_size != 4 && address_size != 8))
			continue;
		cursor_take(&set, -(size_t)(set.next - start) % (2 * address_size));
		idmap_put(&info->listed, unit, 1);
		while (cursor_left(&set) > 0) {
			uint64_t low = cursor_fixed(&set, address_size);

			spans_add(&info->spans, low, low + cursor_fixed(&set, address_size), ~unit);
		}
	}
	spans_sort(&info->spans);
}

/* Clang leaves its units out of .debug_aranges. */
static void read_unlisted_units(struct debug_info *info)
{
	uint64_t offset = 0;
	Dwarf_Die root;

	for (uint64_t next; dwarf_file_unit(&info->file, offset, &root, &next); offset = next)
		if (!idmap_get(&info->listed, offset) && !add_die_ranges(&info->spans, &root, 0, ~offset))
			note_missing_lines(info);
	if (offset < info->file.sections[SECTION_INFO].size)
		note_missing_lines(info);
	spans_sort(&info->spans);
	info->knows_all_units = true;
}

static struct dwarf_file *open_shared_file(struct debug_info *info)
{
	const char *cause = info->elf->headers[SECTION_SUP] ? "supplementary files (dwz -5) are not read" : NULL;

	info->shared_elf = locate_shared_dwarf(info->origin, info->elf);
	if (info->shared_elf && dwarf_file_open(&info->shared_file, info->shared_elf, NULL))
		return &info->shared_file;
	if (info->shared_elf)
		cause = "its dwz file cannot be read";
	if (cause)
		origin_note(info->origin, "Names of inlined functions are missing in %s: %s.", info->origin->path,
		            cause);
	info->noted_names = cause || info->elf->headers[SECTION_DEBUGALTLINK];
	return NULL;
}

struct debug_info *debug_info_open(const struct module_origin *origin, struct elf_file *file)
{
	struct debug_info *info = xcalloc(1, sizeof(*info));
	Dwarf_Die root;
	uint64_t next;

	info->origin = origin;
	info->elf = file;
	info->split_source = (struct split_source){ .origin = origin, .skeletons = &info->file };
	if (!dwarf_file_open(&info->file, file, open_shared_file(info)) ||
	    !dwarf_file_unit(&info->file, 0, &root, &next)) {
		note_missing_lines(info);
		debug_info_close(info);
		return NULL;
	}
	read_address_ranges(info);
	return info;
}

static bool read_lines(struct debug_info *info, struct unit *unit, Dwarf_Die *root)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	return dwarf_attr(root, DW_AT_stmt_list, &attribute) && dwarf_formudata(&attribute, &offset) == 0 &&
	       line_table_read(&unit->lines, &info->file, offset, die_string(root, DW_AT_comp_dir));
}

static struct unit *read_unit(struct debug_info *info, uint64_t offset)
{
	Dwarf_Die root;
	Dwarf_Addr base;
	uint64_t next;

	if (!dwarf_file_unit(&info->file, offset, &root, &next)) {
		note_missing_lines(info);
		return NULL;
	}

	struct unit *unit = xcalloc(1, sizeof(*unit));
	struct split_unit split = split_unit_open(&info->split_source, &root);

	if (!read_lines(info, unit, &root))
		note_missing_lines(info);
	unit->split = split.file.dwarf;
	unit->scopes.root = unit->split ? split.root : root;
	unit->scopes.unit_end = unit->split ? split.end : next;
	if (unit->split && dwarf_lowpc(&root, &base) == 0)
		unit->scopes.base_address = base;
	return unit;
}

static struct unit *unit_at(struct debug_info *info, uint64_t address)
{
	const struct span *span;

	while (!(span = spans_find(&info->spans, address)) && !info->knows_all_units)
		read_unlisted_units(info);
	if (!span)
		return NULL;

	uint32_t id = idmap_get(&info->unit_by_offset, ~span->value);

	if (id == 0) {
		vec_push(&info->units, read_unit(info, ~span->value));
		id = info->units.count;
		idmap_put(&info->unit_by_offset, ~span->value, id);
	}
	return info->units.items[id - 1];
}

static const struct scope *describe(struct debug_info *info, struct unit *unit, uint32_t id)
{
	struct scope *scope = &unit->scopes.scopes.items[id];
	struct dwarf_file split = { .dwarf = unit->split };

	if (scope->is_described)
		return scope;
	scope->is_described = true;
	scope->name = name_function(&info->namer, unit->split ? &split : &info->file, scope->die);
	if (dwarf_hasattr(&scope->die, DW_AT_call_file))
		scope->call_file = source_files_path(&unit->lines.sources, die_number(&scope->die, DW_AT_call_file));
	scope->call_line = die_number(&scope->die, DW_AT_call_line);
	return scope;
}

size_t debug_info_find(struct debug_info *info, uint64_t address, struct place places[LIMIT_INLINED_FRAMES])
{
	struct unit *unit = unit_at(info, address);
	struct place place = { 0 };
	struct line_row row;
	size_t count = 0;

	if (!unit)
		return 0;
	if (line_table_find(&unit->lines, address, &row))
		place = (struct place){ .file = source_files_path(&unit->lines.sources, row.file), .line = row.line };
	for (uint32_t id = scope_index_find(&unit->scopes, address); id != NO_SCOPE;) {
		const struct scope *scope = describe(info, unit, id);

		/* Past the limit, the last place is overwritten until it holds the real function. */
		count = MIN(count + 1, (size_t)LIMIT_INLINED_FRAMES);
		places[count - 1] = (struct place){ scope->name, place.file, place.line };
		place = (struct place){ .file = scope->call_file, .line = scope->call_line };
		id = scope->caller;
	}
	if (unit->scopes.is_damaged && !info->noted_lines)
		note_unreadable(info, &info->noted_scopes, "Inlined functions");
	if (info->namer.lost_name && !info->noted_lines)
		note_unreadable(info, &info->noted_names, "Names of inlined functions");
	if (count == 0 && place.file)
		places[count++] = place;
	return count;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	vec_for(unit, &info->units) {
		if (!*unit)
			continue;
		line_table_destroy(&(*unit)->lines);
		scope_index_destroy(&(*unit)->scopes);
		free(*unit);
	}
	vec_free(&info->units);
	vec_free(&info->spans);
	idmap_destroy(&info->unit_by_offset);
	idmap_destroy(&info->listed);
	namer_destroy(&info->namer);
	split_source_destroy(&info->split_source);
	dwarf_file_close(&info->file);
	dwarf_file_close(&info->shared_file);
	elf_file_close(info->shared_elf);
	free(info);
}
