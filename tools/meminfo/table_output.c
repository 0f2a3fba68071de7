#include <inttypes.h>
#include <string.h>

#include "common/base/escape.h"
#include "tools/meminfo/output.h"

static const struct {
	enum usage_column column;
	const char *title, *short_title;
} columns[] = {
	{ USAGE_NOT_RESIDENT, "not resident", "not res" }, { USAGE_SWAPPED, "swapped", "swap" },
	{ USAGE_EXCLUSIVE, "exclusive", "excl" },          { USAGE_SHARED, "shared", "shared" },
	{ USAGE_PROPORTIONAL, "proportional", "prop" },
};

enum { ADDRESS_DIGITS = 12, OFFSET_DIGITS = 8 };

/* A line of the table: the same library or mapping in each process, or NULL where it has none. */
struct line {
	const struct usage_row *row; /* the first that it has */
	const struct usage_row *of[MAX_PROCESSES];
};

struct table {
	FILE *out;
	const struct meminfo *info;
	VEC(struct line) lines;
	int widths[LENGTH(columns)];
	int offset_digits;
};

/* Addresses differ between two runs, so a named mapping is known by its place in the file. */
static int compare_identity(const struct usage_row *a, const struct usage_row *b)
{
	int order = usage_compare_names(a, b) ?: memcmp(a->permissions, b->permissions, sizeof(a->permissions));

	if (order != 0)
		return order;
	return strcmp(a->name, ANONYMOUS_NAME) == 0 ? COMPARE(a->start, b->start) : COMPARE(a->offset, b->offset);
}

static int by_address(const void *left, const void *right)
{
	const struct usage_row *a = ((const struct line *)left)->row, *b = ((const struct line *)right)->row;

	return COMPARE(a->start, b->start) ?: compare_identity(a, b);
}

static int by_identity(const void *left, const void *right)
{
	return compare_identity(((const struct line *)left)->row, ((const struct line *)right)->row)
	               ?: by_address(left, right);
}

static uint64_t resident_kib(const struct line *line)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < MAX_PROCESSES; i++)
		sum += line->of[i] ? line->of[i]->usage.kib[USAGE_RESIDENT] : 0;
	return sum;
}

static int by_resident(const void *left, const void *right)
{
	return COMPARE(resident_kib(right), resident_kib(left)) ?: by_identity(left, right);
}

static void pair_rows(struct table *table)
{
	const struct meminfo *info = table->info;
	VEC(struct line) sides[MAX_PROCESSES] = { 0 };

	for (size_t i = 0; i < MAX_PROCESSES && i < info->process_count; i++) {
		const usage_rows *rows =
			info->by_mapping ? &info->processes[i].mappings : &info->processes[i].libraries;

		vec_for(row, rows)
			vec_push(&sides[i], (struct line){ .row = row });
		vec_sort(&sides[i], by_identity);
	}
	for (size_t left = 0, right = 0; left < sides[0].count || right < sides[1].count;) {
		const struct usage_row *a = left < sides[0].count ? sides[0].items[left].row : NULL;
		const struct usage_row *b = right < sides[1].count ? sides[1].items[right].row : NULL;
		int order = a && b ? compare_identity(a, b) : left < sides[0].count ? -1 : 1;

		vec_push(&table->lines,
		         (struct line){ order <= 0 ? a : b, { order <= 0 ? a : NULL, order >= 0 ? b : NULL } });
		left += order <= 0;
		right += order >= 0;
	}
	vec_free(&sides[0]);
	vec_free(&sides[1]);
	vec_sort(&table->lines, info->by_mapping ? by_address : by_resident);
}

static const char *title_of(const struct table *table, size_t column)
{
	return table->info->process_count > 1 ? columns[column].short_title : columns[column].title;
}

static int digits(const char *format, uint64_t value)
{
	return snprintf(NULL, 0, format, value);
}

static void measure(struct table *table)
{
	for (size_t column = 0; column < LENGTH(columns); column++) {
		int *width = &table->widths[column];

		*width = (int)strlen(title_of(table, column));
		for (size_t i = 0; i < table->info->process_count; i++)
			*width = MAX(*width,
			             digits("%" PRIu64, table->info->processes[i].total.kib[columns[column].column]));
	}
	vec_for(line, &table->lines)
		table->offset_digits = MAX(table->offset_digits, digits("%" PRIx64, line->row->offset));
}

/* A mapping's range, permissions and offset, or as much room. */
static void print_place(const struct table *table, const char *range, const char *permissions, const char *offset)
{
	if (table->info->by_mapping)
		fprintf(table->out, "%-*s %-4s %*s  ", 2 * ADDRESS_DIGITS + 1, range, permissions, table->offset_digits,
		        offset);
}

static void print_figures(const struct table *table, size_t process, const struct usage *usage)
{
	fputs(process > 0 ? "|  " : "", table->out);
	for (size_t column = 0; column < LENGTH(columns); column++)
		if (usage)
			fprintf(table->out, "%*" PRIu64 "  ", table->widths[column],
			        usage->kib[columns[column].column]);
		else
			fprintf(table->out, "%*s  ", table->widths[column], "-");
}

static void print_heading(const struct table *table)
{
	const struct meminfo *info = table->info;

	for (size_t i = 0; i < info->process_count; i++) {
		const struct process_usage *process = &info->processes[i];

		fprintf(table->out, "%s %d, RSS %" PRIu64 " KiB: ",
		        info->process_count == 1 ? "Process"
		        : i                      ? "Right:"
		                                 : "Left: ",
		        process->pid, process->total.kib[USAGE_RESIDENT]);
		put_escaped(table->out, process->command);
		fputc('\n', table->out);
	}
	fputc('\n', table->out);
	print_place(table, "range", "perm", "offset");
	for (size_t i = 0; i < info->process_count; i++) {
		fputs(i > 0 ? "|  " : "", table->out);
		for (size_t column = 0; column < LENGTH(columns); column++)
			fprintf(table->out, "%*s  ", table->widths[column], title_of(table, column));
	}
	fputs("(KiB)\n", table->out);
}

static void print_line(const struct table *table, const struct line *line)
{
	const struct usage_row *row = line->row;
	char range[40], offset[24];

	snprintf(range, sizeof(range), "%0*" PRIx64 "-%0*" PRIx64, ADDRESS_DIGITS, row->start, ADDRESS_DIGITS,
	         row->end);
	snprintf(offset, sizeof(offset), "%0*" PRIx64, OFFSET_DIGITS, row->offset);
	print_place(table, range, row->permissions, offset);
	for (size_t i = 0; i < MAX_PROCESSES && i < table->info->process_count; i++)
		print_figures(table, i, line->of[i] ? &line->of[i]->usage : NULL);
	put_escaped(table->out, row->name);
	fputs(row->deleted ? " (deleted)\n" : "\n", table->out);
}

static void print_sum(const struct table *table, bool matched_only)
{
	print_place(table, "", "", "");
	for (size_t i = 0; i < table->info->process_count; i++) {
		const struct process_usage *process = &table->info->processes[i];

		print_figures(table, i, matched_only ? &process->matched : &process->total);
	}
	fputs(matched_only ? "matched\n" : "total\n", table->out);
}

void meminfo_print_table(FILE *out, const struct meminfo *info)
{
	struct table table = { .out = out, .info = info, .offset_digits = OFFSET_DIGITS };

	pair_rows(&table);
	measure(&table);
	print_heading(&table);
	vec_for(line, &table.lines)
		print_line(&table, line);
	if (info->filter)
		print_sum(&table, true);
	print_sum(&table, false);
	for (size_t i = 0; i < info->process_count; i++)
		if (info->processes[i].total.kib[USAGE_HUGETLB] > 0)
			fprintf(out,
			        "Process %d also has %" PRIu64
			        " KiB of hugetlb pages, which the kernel counts apart.\n",
			        info->processes[i].pid, info->processes[i].total.kib[USAGE_HUGETLB]);
	vec_free(&table.lines);
}
