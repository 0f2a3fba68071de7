#include "analyzer/read/trace_samples.h"

#include "common/protocol/limits.h"
#include "common/trace/format.h"

enum { RSS_POINTS = 510 };

/* Limits that keep sums from overflowing. */
#define MAX_RSS_KIB (UINT64_C(1) << 34)
#define MAX_TRAFFIC (INT64_C(1) << 60)

static uint64_t point_of(const struct profile *profile, uint64_t time_ms)
{
	return time_ms / (profile->duration_ms / RSS_POINTS + 1);
}

/* The samples of one moment are all in. A point is due if the next ones belong to another. */
static void settle_rss(struct samples_reader *reader, uint64_t next_ms)
{
	struct profile *profile = reader->profile;

	reader->highest_bytes = MAX(reader->highest_bytes, reader->rss_bytes);
	profile->peak_rss_bytes = MAX(profile->peak_rss_bytes, reader->rss_bytes);
	if (point_of(profile, next_ms) != point_of(profile, reader->rss_ms) && reader->highest_bytes > 0) {
		vec_push(&profile->rss, (struct rss_point){ reader->rss_ms, reader->highest_bytes });
		reader->highest_bytes = 0;
	}
	reader->rss_ms = next_ms;
}

static bool read_rss(struct samples_reader *reader, struct cursor *in)
{
	const struct profile *profile = reader->profile;

	for (uint64_t time_ms = reader->ids->start_ms; cursor_left(in) > 0;) {
		time_ms += cursor_below(in, profile->duration_ms + 1 - time_ms);

		size_t process = cursor_below(in, reader->ids->from->processes.count);
		uint64_t bytes = cursor_below(in, MAX_RSS_KIB) * 1024;

		if (in->failed || (time_ms < reader->rss_ms && reader->ids->start_ms == 0))
			return false;
		process = translate_process(reader->ids, process);
		if (!profile->selected_processes.items[process])
			continue;
		if (time_ms > reader->rss_ms)
			settle_rss(reader, time_ms);
		vec_extend(&reader->rss_of_process, process + 1);
		reader->rss_bytes += bytes - reader->rss_of_process.items[process];
		reader->rss_of_process.items[process] = bytes;
	}
	return true;
}

static struct kernel_traffic *traffic_of(struct samples_reader *reader, uint32_t stack)
{
	uint32_t row = idmap_number(&reader->traffic_of_stack, stack);

	if (row > reader->profile->kernel.count)
		vec_push(&reader->profile->kernel, (struct kernel_traffic){ .stack = stack });
	return &reader->profile->kernel.items[row - 1];
}

static bool read_kernel_calls(struct samples_reader *reader, struct cursor *in)
{
	const struct catalog *catalog = reader->ids->from;
	struct selection *selection = reader->selection;

	while (cursor_left(in) > 0) {
		uint32_t tick = cursor_below(in, UINT32_MAX), marks = cursor_below(in, UINT32_MAX);
		uint32_t thread = cursor_below(in, catalog->threads.count),
			 stack = cursor_below(in, catalog->stacks.count);
		uint64_t call = cursor_varint(in);
		int64_t count = cursor_below(in, UINT32_MAX), bytes = cursor_below(in, MAX_TRAFFIC);

		if (in->failed)
			return false;
		tick += reader->ids->start_ms / catalog->tick_ms;
		marks += reader->ids->first_mark;
		thread = translate_thread(reader->ids, thread);
		stack = translate_stack(reader->ids, stack);
		if (call >= KERNEL_CALL_COUNT || tick >= reader->end_tick || !selection_has_tick(selection, tick) ||
		    !selection_has_marks(selection, marks) || !selection_has_thread(selection, thread) ||
		    !selection_has_stack(selection, stack))
			continue;

		struct kernel_traffic *traffic = traffic_of(reader, stack);

		traffic->calls[call] = MIN(traffic->calls[call] + count, MAX_TRAFFIC);
		traffic->bytes[call] = MIN(traffic->bytes[call] + bytes, MAX_TRAFFIC);
	}
	return true;
}

bool samples_reader_read(struct samples_reader *reader, struct cursor *sections)
{
	return read_rss(reader, &sections[SAMPLES_RSS]) && read_kernel_calls(reader, &sections[SAMPLES_KERNEL]);
}

void samples_reader_thin_out(struct samples_reader *reader)
{
	struct profile *profile = reader->profile;
	size_t kept = 0;

	vec_for(point, &profile->rss) {
		struct rss_point *last = kept ? &profile->rss.items[kept - 1] : NULL;

		if (last && point_of(profile, last->time_ms) == point_of(profile, point->time_ms))
			*last = (struct rss_point){ point->time_ms, MAX(last->bytes, point->bytes) };
		else
			profile->rss.items[kept++] = *point;
	}
	profile->rss.count = kept;
}

void samples_reader_finish(struct samples_reader *reader)
{
	struct profile *profile = reader->profile;

	settle_rss(reader, UINT64_MAX);
	profile->last_rss_bytes = reader->rss_bytes;
	/* The kernel's high-water mark catches a peak between two samples. */
	for (size_t process = 0; process < profile->catalog.processes.count; process++)
		if (profile->selected_processes.items[process])
			profile->peak_rss_bytes =
				MAX(profile->peak_rss_bytes, profile->catalog.processes.items[process].peak_rss_bytes);
	vec_free(&reader->rss_of_process);
	idmap_destroy(&reader->traffic_of_stack);
}
