/* Which growing sites are worth a finding, and its words. */
#include "analyzer/model/internals.h"
#include "common/protocol/affix.h"

enum {
	MAX_FINDINGS = 3,
	MIN_DURATION_MS = 400,
	MIN_GAINED_BYTES = 16000,
	MIN_PERCENT_OF_PEAK = 1,
	MIN_PERCENT_OF_LARGEST = 5,
	LONG_WATCH_MS = 10000, /* after so long, it also matters if it would double the peak within a day */
	SECONDS_PER_DAY = 86400,
	TITLE_BYTES = 40,
};

static bool matters(const struct report *report, const struct growth *growth)
{
	const struct profile *profile = &report->profile;

	if (growth->process >= profile->catalog.processes.count || growth->duration_ms < MIN_DURATION_MS)
		return false;

	double peak_bytes = (double)profile->ledgers[growth->ledger].processes.items[growth->process].peak_bytes;

	/* A program that runs to its end builds up data in phases, and a leak is steady. */
	if (!growth->is_steady && profile->catalog.processes.items[growth->process].ending == ENDED_EXIT)
		return false;
	/* So is a short job that loads its input, and frees it when it is done. But Python frees all as it ends. */
	if (growth->is_freed_at_end && !frame_is_script(&growth->site->where) && !growth->mostly_waits &&
	    growth->duration_ms < LONG_WATCH_MS)
		return false;
	if (growth->gained_bytes < MIN_GAINED_BYTES)
		return false;
	return (double)growth->gained_bytes * 100 >= peak_bytes * MIN_PERCENT_OF_PEAK ||
	       (growth->is_steady && growth->duration_ms >= LONG_WATCH_MS &&
	        (double)growth->bytes_per_s * SECONDS_PER_DAY >= peak_bytes);
}

static const char *where_it_grows(const struct report *report, const struct growth *growth)
{
	const struct catalog *catalog = &report->profile.catalog;

	if (growth->process_count > 1)
		return report_format(report, " in the largest of %zu processes", growth->process_count);
	if (catalog->processes.count == 1)
		return "";
	return report_format(report, " in pid %u (%.*s)", catalog->processes.items[growth->process].pid, TITLE_BYTES,
	                     report_process_title(report, growth->process));
}

static const char *what_to_do(const struct report *report, const struct growth *growth)
{
	const struct holder *holder = growth->is_freed_at_end ? NULL : report_holder(report, growth->site);

	if (growth->ledger != report->options.ledger && frame_is_script(&growth->site->where))
		return "These are mappings, as Python makes for its small objects. Bound what keeps them.";
	if (growth->ledger != report->options.ledger)
		return "These are mappings: see who should unmap them, with --ledger mapped.";
	if (growth->site->costs.lost_bytes > growth->highest_bytes / 2)
		return "These blocks are lost.";
	if (holder)
		return report_format(report, "%s%s. Remove what is no longer needed from there.",
		                     starts_with(holder_words(report, holder, 0), "held") ? "It is " : "",
		                     holder_words(report, holder, 1));
	if (growth->is_freed_at_end)
		return "It is freed only at the end: unless it is all needed until then, bound it.";
	return "Free what is no longer needed, or bound what keeps it.";
}

void growth_add_findings(struct report *report)
{
	int64_t largest_bytes = 0;
	size_t count = 0;

	vec_for(growth, &report->growing) {
		if (!matters(report, growth) ||
		    (double)growth->gained_bytes * 100 < (double)largest_bytes * MIN_PERCENT_OF_LARGEST)
			continue;
		if (count++ == MAX_FINDINGS)
			break;
		largest_bytes = MAX(largest_bytes, growth->gained_bytes);
		finding_add_at(report, FOUND_GROWING, growth->site, "%s keeps growing, by %s%s a second, to %s%s. %s",
		               report_site_words(report, growth->site),
		               report->sampled && growth->ledger == LEDGER_HEAP ? "roughly " : "",
		               format_bytes(growth->bytes_per_s).text, format_bytes(growth->highest_bytes).text,
		               where_it_grows(report, growth), what_to_do(report, growth));
	}
}
