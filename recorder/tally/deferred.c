#include "recorder/drain/sized_records.h"
#include "recorder/tally/steps.h"

static bool define_class(struct process_stream *stream, const struct ring_state *ring, struct deferred_record *deferred)
{
	struct event_sink *sink = &stream->recording->sinks[LEDGER_HEAP];
	uint64_t key = event_sink_key(ring_state_owner(ring, stream->recording), deferred->stack_hash, deferred->size);
	enum stack_id stack;

	if (ring->thread == NO_THREAD)
		return process_stream_reject(stream, "an allocation is impossible");
	if (!process_stream_find_stack(stream, deferred->stack_hash, &stack))
		return false;
	deferred->result = event_sink_define(sink, key, ring->thread, stack, deferred->size);
	recording_flush_if_full(stream->recording, sink);
	return true;
}

static bool apply(struct process_stream *stream, struct ring_state *ring, struct deferred_record *deferred)
{
	if (deferred->record.tag == RECORD_ALLOCATE)
		return define_class(stream, ring, deferred);

	bool is_applied = sized_record_apply(stream, ring, deferred->record);

	deferred->result = ring->thread;
	return is_applied;
}

static uint32_t time_of(const struct ring_tally *ring, size_t index)
{
	return index < ring->deferred.count && ring->deferred.items[index].event < ring->events.count
	               ? ring->events.items[ring->deferred.items[index].event].time
	               : NO_TIME;
}

bool tally_apply_deferred(struct process_tally *process)
{
	AUTO_FREE struct merge_tree tree = merge_tree_make(process->ring_count);
	AUTO_FREE size_t *next = xcalloc(process->ring_count, sizeof(*next));

	for (uint32_t list = 0; list < process->ring_count; list++)
		merge_tree_set(tree, list, time_of(&process->rings[list], 0));
	for (uint64_t first = merge_tree_first(tree); merge_tree_has_item(first);) {
		uint32_t list = first;
		struct ring_tally *ring = &process->rings[list];

		if (!apply(process->stream, ring->state, &ring->deferred.items[next[list]++]))
			return false;
		first = merge_tree_set(tree, list, time_of(ring, next[list]));
	}
	return true;
}
