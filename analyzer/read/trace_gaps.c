#include "analyzer/read/trace_gaps.h"

#include <inttypes.h>
#include <string.h>

void trace_note_gap(struct catalog *catalog, const struct trace_gap *gap)
{
	const char *subject = gap->path ? basename(gap->path) : "The trace";

	if (gap->damage)
		catalog_note(catalog, NOTE_INCOMPLETE,
		             "%s is damaged at byte %" PRIu64
		             " of %zu: %s. Everything from there on is missing, and blocks "
		             "that were live at that point count as leaked.",
		             subject, gap->outline->intact_bytes, gap->file->size, gap->damage);
	else if (gap->is_being_recorded)
		catalog_note(catalog, NOTE_INCOMPLETE,
		             "The trace is still being recorded. It goes as far as %s, and blocks that were live then "
		             "count as leaked.",
		             format_duration(gap->end_ms).text);
	else if (!gap->outline->is_closed)
		catalog_note(
			catalog, NOTE_INCOMPLETE,
			"%s is cut short, %s. Whatever happened after %s is missing, and blocks that were live then "
			"count as leaked.",
			subject, gap->file->is_mapping ? "and nothing is recording to it" : "or still being recorded",
			format_duration(gap->end_ms).text);
}

void trace_note_part(struct catalog *catalog, const struct trace_part *part)
{
	if (part->index > 0)
		catalog_note(
			catalog, NOTE_INFO,
			"The trace starts %s into the run, and its times count from there. Older blocks that were live "
			"then count in the peak and the leaks, with their stacks, but not as allocations.",
			format_duration(part->start_ms).text);
}
