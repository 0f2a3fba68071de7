/* Writes a document as Markdown: a summary for a pull request, without call paths and detail lines. */
#include <ctype.h>
#include <string.h>

#include "analyzer/render/formats.h"
#include "common/base/escape.h"

enum { MAX_CODE_BYTES = 200 };

/* Text that cannot become markup, a link, a mention or the end of a table cell. */
static void put_prose(FILE *out, const char *text)
{
	AUTO_FREE char *escaped = escape_text(text);

	for (const char *at = escaped; *at; at++) {
		if (*at == '@' || *at == '#')
			fprintf(out, "`%c`", *at);
		else if (*at == '<' || *at == '&')
			fputs(*at == '<' ? "&lt;" : "&amp;", out);
		else
			fprintf(out, "%s%c", strchr("\\`*_[]|~$>", *at) || (*at == ':' && at[1] == '/') ? "\\" : "",
			        *at);
	}
}

/* A code span. It cannot hold a backtick, and in a table a bar needs its backslash even here. */
static void put_code(FILE *out, const char *text, bool in_table)
{
	AUTO_FREE char *escaped = escape_text(*text ? text : " ");
	const char *at = escaped;

	putc('`', out);
	for (; *at && (at - escaped < MAX_CODE_BYTES || (*at & 0xc0) == 0x80); at++) {
		if (*at == '`' || (*at == '\\' && at[1] == '|'))
			fprintf(out, "\\x%02x", *at);
		else
			fprintf(out, "%s%c", *at == '|' && in_table ? "\\" : "", *at);
	}
	fputs(*at ? "...`" : "`", out);
}

static void put_site(FILE *out, const struct report *report, const struct site *site, bool in_table)
{
	const struct display_frame *where = &site->where;

	put_code(out, report_brief_name(report, where->function_id), in_table);
	if (*where->file) {
		AUTO_FREE char *place = xasprintf("%s:%u", basename(where->file), where->line);

		fputs(" at ", out);
		put_code(out, place, in_table);
	}
	if (site->change != SITE_KEPT)
		fprintf(out, " (%s)", site_change_names[site->change]);
}

/* Two tildes on a line would strike out what is between them, so an estimate is marked by its error or by "≈". */
static void put_figure(FILE *out, const struct cell *cell)
{
	struct cell plain = *cell, error = FIGURE_CELL(cell->type, cell->error);
	struct cell share = { CELL_SHARE, .is_change = true, .value = cell->value, .base = cell->base };

	plain.is_estimate = false;
	if (plain.type == CELL_RATE)
		plain.type = CELL_BYTES; /* the column's title has the unit */
	if (cell->is_estimate && !cell->is_unknown && cell->error == 0)
		fputs("≈", out);
	fputs(format_cell(&plain).text, out);
	if (cell->error != 0)
		fprintf(out, " ± %s", format_cell(&error).text);
	if (cell->is_change && cell->value != 0 && cell->base != 0)
		fprintf(out, " (%s)", format_cell(&share).text);
}

static void put_cell(FILE *out, const struct report *report, const struct cell *cell, bool in_table)
{
	if (cell_is_figure(cell))
		put_figure(out, cell);
	else if (cell->type == CELL_TEXT)
		put_prose(out, cell->text);
	else if (cell->type == CELL_NAME)
		put_code(out, cell->text, in_table);
	else if (cell->type == CELL_SITE)
		put_site(out, report, cell->site, in_table);
}

static bool is_shown(const struct column *column)
{
	return column->title && !column->is_optional;
}

static void put_rows(FILE *out, const struct report *report, const struct table *table, const row_list *rows)
{
	vec_for(row, rows) {
		fputs(rows == &table->rows ? "|" : "| ↳", out);
		vec_for(column, &table->columns) {
			if (!is_shown(column))
				continue;
			putc(' ', out);
			put_cell(out, report, &(*row)->cells[column - table->columns.items], true);
			fputs(" |", out);
		}
		putc('\n', out);
		put_rows(out, report, table, &(*row)->children);
	}
}

static void put_grid(FILE *out, const struct report *report, const struct table *table)
{
	fputs("\n|", out);
	vec_for(column, &table->columns)
		if (is_shown(column))
			fprintf(out, " %s |", column->title);
	fputs("\n|", out);
	for (size_t i = 0; i < table->columns.count; i++)
		if (is_shown(&table->columns.items[i]))
			fputs(column_has_figures(table, i) ? "--:|" : "---|", out);
	putc('\n', out);
	put_rows(out, report, table, &table->rows);
}

static void put_sublist(FILE *out, const struct report *report, const struct table *table)
{
	vec_for(row, &table->rows) {
		fputs("  - ", out);
		put_cell(out, report, &(*row)->cells[table->figure_column], false);
		fputs(" in ", out);
		put_cell(out, report, &(*row)->cells[0], false);
		putc('\n', out);
	}
}

static void put_paragraph(FILE *out, const struct paragraph *paragraph, bool is_first)
{
	const char *bold = paragraph->tone == TONE_BAD ? "**" : "";

	if (is_first || !paragraph->is_verdict)
		putc('\n', out);
	if (paragraph->is_verdict)
		fprintf(out, "- %s%c%s%s ", bold, toupper(*paragraph->label), paragraph->label + 1, bold);
	else if (paragraph->label)
		fprintf(out, "> **%s:** ", paragraph->label);
	if (paragraph->code) {
		put_code(out, paragraph->code, false);
		fputs(": ", out);
	}
	put_prose(out, paragraph->text);
	putc('\n', out);
}

static void put_table(FILE *out, const struct report *report, const struct table *table)
{
	const char *remark = table->rows.count == 0 && table->if_empty ? table->if_empty : table->footer;

	if (table->rows.count > 0)
		(table->layout == LAYOUT_SUBLIST ? put_sublist : put_grid)(out, report, table);
	if (remark)
		put_paragraph(out, &(struct paragraph){ .text = remark }, false);
}

/* A summary leaves out an empty section, unless the user went out of their way to ask for it. */
static void put_section(FILE *out, const struct section *section)
{
	if (section->blocks.count == 0 || (section->type->is_default && !section_has_content(section)))
		return;
	if (section->heading && !section_leads(section->type))
		fprintf(out, "\n### %s\n", section->type->title);
	vec_for(block, &section->blocks) {
		if (block->table)
			put_table(out, section->report, block->table);
		else
			put_paragraph(out, &block->paragraph, block == section->blocks.items);
	}
}

void write_markdown_report(FILE *out, const struct report *report, const struct section_options *options)
{
	struct section_options wanted = *options;
	struct document document;

	wanted.sites_only = true;
	wanted.is_brief = false;
	document_build(&document, report, &wanted);
	fprintf(out, "## %s\n\n", document.title);
	put_code(out, document.command, false);
	if (document.baseline_command) {
		fputs(" against ", out);
		put_code(out, document.baseline_command, false);
	}
	putc('\n', out);
	vec_for(section, &document.sections)
		if (section_leads(section->type))
			put_section(out, section);
	vec_for(section, &document.sections)
		if (!section_leads(section->type))
			put_section(out, section);
	document_destroy(&document);
}
