/* Rings are merged only in the short slices of time in which their highest points add up to more than the best so far.
 */
#include "recorder/tally/steps.h"

enum { SLICE_EVENTS = 256, SLICE_EVENTS_PER_RING = 32 };

/* A ring's events in the present slice. */
struct ring_slice {
	const struct tally_event *next, *end, *ring_end;
	int64_t live_bytes; /* before `next` */
};

/* Moves the slice on, to end before this time. Returns the most that the ring's events add up to in it. */
static int64_t advance(struct ring_slice *slice, uint64_t end_time)
{
	const struct tally_event *event = slice->end;

	if (slice->next < event)
		slice->live_bytes = event[-1].live_bytes;
	slice->next = event;

	int64_t highest = slice->live_bytes;

	for (; event < slice->ring_end && event->time < end_time; event++)
		highest = MAX(highest, event->live_bytes);
	slice->end = event;
	return highest;
}

static uint32_t next_time(const struct ring_slice *slice)
{
	return slice->next < slice->end ? slice->next->time : NO_TIME;
}

static void merge_slices(const struct process_tally *process, struct ring_slice *slices, struct merge_tree tree,
                         struct tally_peak *peak)
{
	int64_t sum = 0;

	for (uint32_t ring = 0; ring < process->ring_count; ring++) {
		sum += slices[ring].live_bytes;
		if (slices[ring].next < slices[ring].end)
			merge_tree_set(tree, ring, slices[ring].next->time);
	}
	for (uint64_t first = merge_tree_first(tree); merge_tree_has_item(first);) {
		uint32_t ring = first;
		struct ring_slice *slice = &slices[ring];
		const struct tally_event *event = slice->next++;

		sum += event->live_bytes - slice->live_bytes;
		slice->live_bytes = event->live_bytes;
		if (unlikely(sum > peak->rise))
			*peak = (struct tally_peak){ sum, event->time, ring,
				                     event - process->rings[ring].events.items };
		first = merge_tree_set(tree, ring, next_time(slice));
	}
}

struct tally_peak tally_find_peak(const struct process_tally *process, unsigned part, unsigned parts)
{
	uint64_t time = (uint64_t)process->end_time * part / parts;
	uint64_t end_time = (uint64_t)process->end_time * (part + 1) / parts;
	uint64_t slice_events = MAX(SLICE_EVENTS, SLICE_EVENTS_PER_RING * process->ring_count);
	uint64_t step = process->end_time * slice_events / process->event_count + 1;
	AUTO_FREE struct ring_slice *slices = xcalloc(process->ring_count, sizeof(*slices));
	AUTO_FREE struct merge_tree tree = merge_tree_make(process->ring_count);
	struct tally_peak peak = { 0 };

	for (size_t index = 0; index < process->ring_count; index++) {
		const struct ring_tally *ring = &process->rings[index];

		if (ring->events.count > 0)
			slices[index] = (struct ring_slice){ ring->events.items,
				                             ring->events.items + tally_events_before(ring, time),
				                             ring->events.items + ring->events.count, 0 };
	}
	while (time < end_time) {
		int64_t bound = 0;

		time = MIN(time + step, end_time);
		for (size_t index = 0; index < process->ring_count; index++)
			bound += advance(&slices[index], time);
		if (bound > peak.rise && bound >= process->net_bytes)
			merge_slices(process, slices, tree, &peak);
	}
	return peak;
}
