#include "tools/serve/metrics_page.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/bytes.h"
#include "common/base/escape.h"

enum { MAX_LABEL_BYTES = 200 };

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP xtrack_%s %s\n# TYPE xtrack_%s %s\n", name, help, name, type);
}

static void write_figure(FILE *out, const char *name, const char *type, const char *help, int64_t value)
{
	write_heading(out, name, type, help);
	fprintf(out, "xtrack_%s %" PRId64 "\n", name, value);
}

/* escape_text() leaves valid UTF-8 without control characters. */
static void add_label(buffer *labels, const char *name, const char *value)
{
	AUTO_FREE char *cut = xasprintf("%.*s", MAX_LABEL_BYTES, value), *text = escape_text(cut);
	AUTO_FREE char *start = xasprintf("%s%s=\"", labels->count ? "," : "", name);

	buffer_bytes(labels, start, strlen(start));
	for (const char *at = text; *at; at++) {
		if (*at == '"' || *at == '\\')
			vec_push(labels, '\\');
		vec_push(labels, *at);
	}
	vec_push(labels, '"');
}

static name_id labels_of(const struct report *report, const struct site *site, struct names *known)
{
	const struct display_frame *where = &site->where;
	AUTO_FREE buffer labels = { 0 };
	AUTO_FREE char *line = xasprintf("%u", where->line);

	add_label(&labels, "function",
	          report_fitted_name(report, report_brief_name(report, where->function_id), MAX_LABEL_BYTES));
	add_label(&labels, "file", basename(*where->file ? where->file : where->module));
	add_label(&labels, "line", line);
	return names_intern_bytes(known, (const char *)labels.items, labels.count);
}

/* Sites whose labels are equal, as a template's instances may be, are one series. */
static void write_sites(FILE *out, const struct report *report, enum metric metric, const char *name, const char *help,
                        size_t limit)
{
	AUTO_FREE ranking top = report_top_sites(report, metric, limit);
	AUTO_FREE int64_t *sums = xcalloc(top.count + 1, sizeof(*sums));
	struct names labels = { 0 };

	vec_for(id, &top)
		sums[labels_of(report, report->sites.items[*id], &labels)] +=
			report->sites.items[*id]->costs.metric[metric];
	write_heading(out, name, "gauge", help);
	for (name_id id = 1; id < names_count(&labels); id++)
		fprintf(out, "xtrack_%s{%s} %" PRId64 "\n", name, names_text(&labels, id), sums[id]);
	names_destroy(&labels);
}

static int64_t running_processes(const struct catalog *catalog)
{
	int64_t count = 0;

	vec_for(process, &catalog->processes)
		count += process->ending == ENDED_UNKNOWN || process->ending == ENDED_DETACHED;
	return count;
}

void metrics_page_write(FILE *out, const struct report *report, size_t site_limit)
{
	const struct profile *profile = &report->profile;
	const struct costs *heap = &report->totals;

	write_figure(out, "recording", "gauge", "1 while a recorder is writing the trace.", profile->is_being_recorded);
	write_figure(out, "complete", "gauge", "0 if events are missing, as the report explains.", report->complete);
	write_figure(out, "last_update_timestamp_seconds", "gauge", "The moment up to which the trace goes.",
	             (int64_t)(profile->catalog.started_unix_ms + profile->duration_ms) / 1000);
	write_figure(out, "sample_interval_bytes", "gauge", "If not 0, the figures of the heap are estimates.",
	             (int64_t)report->sample_bytes);
	write_figure(out, "processes", "gauge", "The processes that are recorded.",
	             running_processes(&profile->catalog));
	write_figure(out, "live_bytes", "gauge", "In heap blocks that are not freed.", heap->leaked_bytes);
	write_figure(out, "live_blocks", "gauge", "Heap blocks that are not freed.", heap->leaked_allocations);
	write_figure(out, "mapped_bytes", "gauge", "In the program's own mappings.",
	             profile->ledgers[LEDGER_MAPPED].totals.leaked_bytes);
	write_figure(out, "resident_bytes", "gauge", "The sum of the processes' RSS.",
	             (int64_t)profile->last_rss_bytes);
	write_figure(out, "allocations_total", "counter", "Calls that returned a heap block.", heap->allocations);
	write_figure(out, "allocated_bytes_total", "counter", "The bytes that they asked for.", heap->allocated_bytes);
	write_sites(out, report, METRIC_LEAKED, "site_live_bytes", "Of the sites that hold most.", site_limit);
	if (report_knows(report, METRIC_LOST)) {
		write_figure(out, "lost_bytes", "gauge", "In blocks that nothing pointed to at the last leak check.",
		             heap->lost_bytes);
		write_sites(out, report, METRIC_LOST, "site_lost_bytes", "Of the sites that have lost most.",
		            site_limit);
	}
}
