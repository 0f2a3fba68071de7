/* How a sentence names a place in the code. */
#include <string.h>

#include "analyzer/model/report.h"

enum { MAX_NAME_BYTES = 60, NAME_START_BYTES = 20 };

static const char *character_start(const char *text)
{
	while ((*text & 0xc0) == 0x80)
		text++;
	return text;
}

/* The start says whose code it is and the end which function, so the middle goes. */
static const char *cut_name(const struct report *report, const char *name)
{
	size_t length = strlen(name), end_bytes = MAX_NAME_BYTES - NAME_START_BYTES - strlen("...");

	if (length <= MAX_NAME_BYTES)
		return name;
	return report_format(report, "%.*s...%s", (int)(character_start(name + NAME_START_BYTES) - name), name,
	                     character_start(name + length - end_bytes));
}

const char *report_frame_words(const struct report *report, const struct display_frame *frame)
{
	const char *name = cut_name(report, report_brief_name(report, frame->function_id));

	if (*frame->file && frame->line)
		return report_format(report, "%s at %s:%u", name, basename(frame->file), frame->line);
	if (*frame->file)
		return report_format(report, "%s at %s", name, basename(frame->file));
	if (*frame->module && !frame->nameless)
		return report_format(report, "%s in %s", name, basename(frame->module));
	return name;
}
