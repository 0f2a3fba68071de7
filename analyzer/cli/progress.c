#include "analyzer/cli/progress.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/units.h"

enum { FIRST_DRAW_MS = 400, REDRAW_MS = 100, BAR_COLUMNS = 40, LINE_COLUMNS = BAR_COLUMNS + 16 };

bool progress_begin(struct progress *progress)
{
	*progress = (struct progress){ .next_draw_ms = monotonic_ms() + FIRST_DRAW_MS };
	return isatty(STDERR_FILENO);
}

void progress_update(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
	struct progress *progress = context;
	double share = done_bytes < total_bytes ? (double)done_bytes / (double)total_bytes : 1;
	char bar[BAR_COLUMNS + 1] = "";

	if (monotonic_ms() < progress->next_draw_ms)
		return;
	memset(bar, '#', (size_t)(share * BAR_COLUMNS));
	fprintf(stderr, "\rreading [%-*s] %3d%%", BAR_COLUMNS, bar, (int)(share * 100));
	*progress = (struct progress){ .next_draw_ms = monotonic_ms() + REDRAW_MS, .drawn = true };
}

void progress_end(struct progress *progress)
{
	if (progress->drawn)
		fprintf(stderr, "\r%*s\r", LINE_COLUMNS, "");
	progress->drawn = false;
}
