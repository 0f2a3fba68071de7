#include "symbols/dwarf/lines.h"

#include <dwarf.h>

#include "symbols/dwarf/encoding.h"

enum { ROWS_PER_BOOKMARK = 32, LAST_OPCODE = 255 };

enum step { STEP_NO_ROW, STEP_ROW, STEP_SEQUENCE_END, STEP_PROGRAM_END };

static enum step run_extended(struct cursor *in, struct line_row *row)
{
	struct cursor operands = cursor_sized(in);
	uint64_t opcode = cursor_fixed(&operands, 1);

	if (opcode == DW_LNE_set_address)
		row->address = cursor_fixed(&operands, cursor_left(&operands));
	return opcode == DW_LNE_end_sequence ? STEP_SEQUENCE_END : STEP_NO_ROW;
}

ALWAYS_INLINE enum step run_instruction(const struct line_table *table, struct cursor *in, struct line_row *row)
{
	uint8_t opcode = *in->next++;

	if (opcode >= table->opcode_base) {
		uint8_t special = opcode - table->opcode_base;

		row->address += special / table->line_range * table->instruction_bytes;
		row->line += table->line_base + special % table->line_range;
		return STEP_ROW;
	}
	switch (opcode) {
	case 0:
		return run_extended(in, row);
	case DW_LNS_copy:
		return STEP_ROW;
	case DW_LNS_advance_pc:
		row->address += cursor_varint(in) * table->instruction_bytes;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb128(in);
		break;
	case DW_LNS_set_file:
		row->file = cursor_varint(in);
		break;
	case DW_LNS_const_add_pc:
		row->address += (LAST_OPCODE - table->opcode_base) / table->line_range * table->instruction_bytes;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_fixed(in, sizeof(uint16_t));
		break;
	default:
		for (unsigned left = table->operand_counts[opcode - 1]; left > 0; left--)
			cursor_varint(in);
	}
	return STEP_NO_ROW;
}

ALWAYS_INLINE enum step next_row(const struct line_table *table, struct line_row *row)
{
	struct cursor in = { row->next, table->end, false };
	enum step step = STEP_NO_ROW;

	while (step == STEP_NO_ROW)
		step = in.next < in.end ? run_instruction(table, &in, row) : STEP_PROGRAM_END;
	row->next = in.next;
	return step;
}

static void end_bookmark(struct line_table *table, uint64_t end)
{
	spans_add(&table->spans, vec_last(&table->bookmarks)->address, end, table->bookmarks.count - 1);
}

/* Returns where the next sequence starts. */
static const uint8_t *index_sequence(struct line_table *table, const uint8_t *start)
{
	struct line_row row = { .next = start, .file = 1, .line = 1 };
	enum step step = next_row(table, &row);
	/* Linkers move discarded code to address 0, or to the last addresses, from where it wraps around. */
	bool is_kept = step == STEP_ROW && row.address != 0 && row.address < UINT64_MAX - 1;

	for (size_t count = 0; step == STEP_ROW; count++, step = next_row(table, &row)) {
		if (!is_kept || count % ROWS_PER_BOOKMARK != 0)
			continue;
		if (count > 0)
			end_bookmark(table, row.address);
		vec_push(&table->bookmarks, row);
	}
	if (is_kept && step == STEP_SEQUENCE_END)
		end_bookmark(table, row.address);
	return row.next;
}

bool line_table_read(struct line_table *table, struct dwarf_file *file, uint64_t offset, const char *build_folder)
{
	struct line_format format = { .file = file };
	struct cursor in = section_contribution(&file->sections[SECTION_LINE], offset, &format.offset_size);

	format.version = cursor_fixed(&in, sizeof(uint16_t));
	if (format.version >= 5)
		cursor_take(&in, 2); /* the sizes of addresses and segments */

	struct cursor header = cursor_take(&in, cursor_fixed(&in, format.offset_size));

	table->instruction_bytes = cursor_fixed(&header, 1);
	cursor_take(&header, format.version >= 4 ? 2 : 1); /* operations per instruction, and default_is_stmt */
	table->line_base = (int8_t)cursor_fixed(&header, 1);
	table->line_range = cursor_fixed(&header, 1);
	table->opcode_base = cursor_fixed(&header, 1);
	table->operand_counts = cursor_take(&header, table->opcode_base - 1).next;
	table->end = in.end;
	if (header.failed || table->line_range == 0 || format.version < 2 || format.version > 5)
		return false;

	bool has_files = source_files_read(&table->sources, header, &format, build_folder);

	while (in.next < in.end)
		in.next = index_sequence(table, in.next);
	spans_sort(&table->spans);
	return has_files;
}

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *found)
{
	const struct span *span = spans_find(&table->spans, address);

	if (!span)
		return false;
	*found = table->bookmarks.items[span->value];
	for (struct line_row row = *found; next_row(table, &row) == STEP_ROW && row.address <= address;)
		*found = row;
	return true;
}

void line_table_destroy(struct line_table *table)
{
	source_files_destroy(&table->sources);
	vec_free(&table->bookmarks);
	vec_free(&table->spans);
}
