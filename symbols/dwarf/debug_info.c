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
	struct split_unit *split; /* NULL: its DIEs are in the main file */
};

struct debug_info {
	struct elf_file *file, *shared_file;
	struct image image, shared_image;
	struct split_source split_source;
	struct namer namer;

	/* A value is the complement of a unit's offset: of units that claim the same code, the linker kept the first.
	 */
	span_table spans;
	struct idmap listed; /* the offsets of the units in .debug_aranges */
	bool knows_all_units;
	VEC(struct unit *) units;
	struct idmap unit_by_offset;
};

static void read_address_ranges(struct debug_info *info)
{
	struct cursor in = elf_file_read(info->file, SECTION_ARANGES);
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
	Dwarf_Die root;

	for (uint64_t offset = 0, next; image_unit(&info->image, offset, &root, &next); offset = next)
		if (!idmap_get(&info->listed, offset))
			add_die_ranges(&info->spans, &root, 0, ~offset);
	spans_sort(&info->spans);
	info->knows_all_units = true;
}

struct debug_info *debug_info_open(const struct module_origin *origin, struct elf_file *file)
{
	struct debug_info *info = xcalloc(1, sizeof(*info));

	info->file = file;
	info->split_source = (struct split_source){ .origin = origin, .skeletons = file };
	if (!image_open_file(&info->image, file) || info->image.info->size == 0) {
		origin_note(origin, "Source lines are missing in %s: the debug information in %s cannot be read.",
		            origin->path, file->path);
		debug_info_close(info);
		return NULL;
	}
	info->shared_file = locate_shared_dwarf(origin, file);
	if (info->shared_file && image_open_file(&info->shared_image, info->shared_file)) {
		info->image.shared = &info->shared_image;
		dwarf_setalt(info->image.dwarf, info->shared_image.dwarf);
	}
	read_address_ranges(info);
	return info;
}

static struct unit *read_unit(struct debug_info *info, uint64_t offset)
{
	Dwarf_Die root;
	Dwarf_Addr base = 0;
	uint64_t next;

	if (!image_unit(&info->image, offset, &root, &next))
		return NULL;

	struct unit *unit = xcalloc(1, sizeof(*unit));

	if (dwarf_hasattr(&root, DW_AT_stmt_list))
		line_table_read(&unit->lines, info->file, die_number(&root, DW_AT_stmt_list),
		                die_string(&root, DW_AT_comp_dir));
	unit->split = split_unit_open(&info->split_source, &root);
	if (unit->split) {
		dwarf_lowpc(&root, &base);
		unit->scopes = (struct scope_index){ .root = unit->split->root,
			                             .end = unit->split->end,
			                             .base_address = base };
	} else {
		unit->scopes = (struct scope_index){ .root = root, .end = info->image.info->data + next };
	}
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

	if (scope->is_described)
		return scope;
	scope->is_described = true;
	scope->name = name_function(&info->namer, unit->split ? &unit->split->image : &info->image, scope->die);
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
		split_unit_close((*unit)->split);
		free(*unit);
	}
	vec_free(&info->units);
	vec_free(&info->spans);
	idmap_destroy(&info->unit_by_offset);
	idmap_destroy(&info->listed);
	namer_destroy(&info->namer);
	split_source_destroy(&info->split_source);
	image_close(&info->image);
	image_close(&info->shared_image);
	elf_file_close(info->shared_file);
	free(info);
}
