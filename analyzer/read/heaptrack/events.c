/* The lines that feed the replay. */
#include "analyzer/read/heaptrack/import.h"
#include "common/protocol/limits.h"

#define MAX_TIME_MS (UINT64_C(1) << 40) /* 35 years */

enum { MAX_RSS_POINTS = 512, CHANGES_PER_ENTRY = 4 };

bool import_resolve_filter(struct import *import)
{
	struct selection *selection = &import->selection;
	const struct filter *filter = &import->replay.request->filter;

	if (import->filter_resolved)
		return true;
	if (filter->thread)
		return failure(import->err,
		               "%s: heaptrack does not record threads, so --thread needs a trace of xtrack",
		               import->path);
	if (!selection_init(selection, &import->profile->catalog, filter, import->path, import->err))
		return false;

	/* The replay would select frees by their age, which these files lack, so the window is applied here. */
	import->has_window = filter->from.set || filter->to.set;
	import->from_tick = selection->from_tick;
	import->to_tick = selection->to_tick;
	selection->from_tick = 0;
	selection->to_tick = UINT64_MAX;
	import->filter_resolved = true;
	return true;
}

enum verdict import_class(struct import *import, struct fields *fields)
{
	uint64_t size = fields_number(fields, LIMIT_BLOCK_BYTES);
	uint32_t stack = fields_number(fields, import->profile->catalog.stacks.count - 1);

	if (!import_resolve_filter(import))
		return LINE_REFUSED;
	if (!fields_complete(fields) ||
	    !replay_define_class(&import->replay, import->replay.counter.classes.count, 0, stack, size))
		return LINE_DAMAGED;
	if (import->has_window)
		vec_push(&import->outside, (struct blocks_outside){ 0 });
	return import_charge(import, 1);
}

static bool allocated_outside_window(struct import *import, uint32_t class_id)
{
	uint64_t tick = import->replay.counter.tick;

	if (class_id >= import->outside.count)
		return false;
	if (tick < import->from_tick)
		return ++import->outside.items[class_id].before;
	return tick >= import->to_tick && ++import->outside.items[class_id].after;
}

/* A free names only a stack and a size. It is taken to release the newest such block. */
static bool freed_outside_window(struct import *import, uint32_t class_id)
{
	if (class_id >= import->outside.count)
		return false;

	struct blocks_outside *outside = &import->outside.items[class_id];
	bool any_inside = import->replay.counter.classes.items[class_id].live_blocks > 0;

	import->ambiguous_frees += any_inside && (outside->before > 0 || outside->after > 0);
	if (outside->after > 0)
		return outside->after--;
	return !any_inside && outside->before > 0 && outside->before--;
}

static bool allocate(struct import *import, uint32_t class_id)
{
	if (!allocated_outside_window(import, class_id) && !replay_allocate(&import->replay, class_id))
		return false;
	import->last_allocated_class = class_id;
	import->last_allocation_line = import->line_number;
	return true;
}

/* As in heaptrack, "no allocation" and class 0 are the same, so that the counts of temporaries agree. */
static bool release(struct import *import, uint32_t class_id)
{
	bool temporary = class_id == import->last_allocated_class;

	import->last_allocated_class = 0;
	return freed_outside_window(import, class_id) || replay_free(&import->replay, class_id, AGE_UNKNOWN, temporary);
}

enum verdict import_events(struct import *import, struct fields *fields)
{
	struct fields line = *fields;
	const char *last_newline = line.block->end - 1;

	for (;; line.next += strlen("\n+"), import->line_number++) {
		bool is_free = line.next[-1] == '-';
		uint32_t class_id = fields_number(&line, UINT32_MAX);

		if (!fields_complete(&line) || !(is_free ? release(import, class_id) : allocate(import, class_id)))
			return LINE_DAMAGED;
		if (line.next == last_newline || (line.next[1] != '+' && line.next[1] != '-'))
			break;
	}
	fields->next = line.next;
	return LINE_ACCEPTED;
}

/* Events that repeat compress to nothing, yet each repeat can add every stack to the timeline. */
static enum verdict charge_timeline(struct import *import)
{
	const struct timeline *timeline = &import->replay.counter.timeline;

	import->timeline_entries = 0;
	vec_for(interval, &timeline->closed)
		import->timeline_entries += interval->change_count / CHANGES_PER_ENTRY;
	return import_charge(import, 0);
}

enum verdict import_time(struct import *import, struct fields *fields)
{
	struct cost_counter *counter = &import->replay.counter;
	uint64_t time_ms = fields_number(fields, MAX_TIME_MS), interval_end = timeline_interval_end(&counter->timeline);

	if (!fields_complete(fields))
		return LINE_DAMAGED;
	import->now_ms = MAX(import->now_ms, time_ms);
	import->last_time_line = import->line_number;
	replay_advance(&import->replay, import->now_ms / import->profile->catalog.tick_ms);
	return counter->tick >= interval_end ? charge_timeline(import) : LINE_ACCEPTED;
}

/* Adds the point to the first `count`, merging it into the last if they share an interval. Returns the new count. */
static size_t merge_rss_point(struct rss_point *points, size_t count, struct rss_point point, uint64_t interval_ms)
{
	if (count > 0 && points[count - 1].time_ms / interval_ms == point.time_ms / interval_ms) {
		count--;
		point.bytes = MAX(point.bytes, points[count].bytes);
	}
	points[count] = point;
	return count + 1;
}

enum verdict import_rss(struct import *import, struct fields *fields)
{
	struct profile *profile = import->profile;
	uint64_t pages = fields_number(fields, LIMIT_BLOCK_BYTES / MAX(import->page_bytes, 1));
	struct rss_point point = { import->now_ms, pages * import->page_bytes };

	if (!fields_complete(fields))
		return LINE_DAMAGED;
	if (point.bytes == 0)
		return LINE_ACCEPTED;
	while (profile->rss.count == MAX_RSS_POINTS) {
		import->rss_interval_ms *= 2;
		profile->rss.count = 0;
		for (size_t i = 0; i < MAX_RSS_POINTS; i++)
			profile->rss.count = merge_rss_point(profile->rss.items, profile->rss.count,
			                                     profile->rss.items[i], import->rss_interval_ms);
	}
	vec_reserve(&profile->rss, MAX_RSS_POINTS);
	profile->rss.count = merge_rss_point(profile->rss.items, profile->rss.count, point, import->rss_interval_ms);
	profile->peak_rss_bytes = MAX(profile->peak_rss_bytes, point.bytes);
	return LINE_ACCEPTED;
}
