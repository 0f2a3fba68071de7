#include "recorder/drain/event_sink.h"

enum { ROOMY_KINDS = 5000, FIRST_SWEEP_KINDS = 1 << 18, MAX_SUMMARY_LEAKS = 1 << 21 };

void event_sink_init(struct event_sink *sink, enum ledger_id id, const struct catalog *catalog,
                     struct trace_writer *writer)
{
	*sink = (struct event_sink){ .events.frame = { .writer = writer, .type = FRAME_EVENTS + id },
		                     .sweep_at = FIRST_SWEEP_KINDS };
	tally_init(&sink->tally, catalog, id == LEDGER_HEAP ? catalog->sample_bytes : 0, false);
	/* Most programs have few kinds, which a roomy table finds at the first probe. */
	idmap_reserve(&sink->kind_of_key, id == LEDGER_HEAP ? ROOMY_KINDS : 0);
	sink->tally.max_leaks = MAX_SUMMARY_LEAKS;
}

bool event_sink_finish(struct event_sink *sink, struct ledger *ledger)
{
	idmap_destroy(&sink->kind_of_key);
	vec_free(&sink->spare_kinds);
	tally_finish(&sink->tally, ledger);
	return !sink->tally.leaks_dropped;
}

void event_sink_catch_up(struct event_sink *sink, uint64_t tick)
{
	if (tick <= sink->tally.tick)
		return;
	event_write_with_argument(&sink->events, OP_TICKS, tick - sink->tally.tick);
	tally_advance(&sink->tally, tick);
}

/* Without this, a program whose sizes or threads never repeat would make memory grow with its events. */
static void sweep(struct event_sink *sink)
{
	struct idmap old = sink->kind_of_key;
	const struct kind *kinds = sink->tally.kinds.items;

	sink->kind_of_key = (struct idmap){ 0 };
	idmap_reserve(&sink->kind_of_key, old.count);
	for (const struct idmap_entry *entry = old.entries; entry < old.entries + old.capacity; entry++)
		if (entry->id != 0 && kinds[entry->id - 1].live_blocks > 0)
			idmap_put(&sink->kind_of_key, entry->key, entry->id);
	for (size_t kind = sink->tally.kinds.count; kind-- > 0;)
		if (kinds[kind].live_blocks == 0)
			vec_push(&sink->spare_kinds, kind);
	sink->sweep_at = MAX(sink->sweep_at, 2 * sink->kind_of_key.count);
	idmap_destroy(&old);
}

uint32_t event_sink_allocate_new(struct event_sink *sink, uint64_t key, uint32_t thread, uint32_t stack, uint64_t size)
{
	if (sink->spare_kinds.count == 0 && sink->tally.kinds.count >= sink->sweep_at)
		sweep(sink);

	bool reused = sink->spare_kinds.count > 0;
	uint32_t kind = reused ? sink->spare_kinds.items[--sink->spare_kinds.count] : sink->tally.kinds.count;

	idmap_put(&sink->kind_of_key, key, kind + 1);
	tally_define_kind(&sink->tally, kind, thread, stack, size, true);
	tally_allocate(&sink->tally, &sink->tally.kinds.items[kind]);
	event_write_new_kind(&sink->events, kind, reused, thread, stack, size);
	return kind;
}

void event_sink_release(struct event_sink *sink, uint32_t kind, uint32_t born_tick, uint64_t bytes, bool ends_block)
{
	uint32_t age_ticks = sink->tally.tick - born_tick;

	tally_release(&sink->tally, &sink->tally.kinds.items[kind], bytes, ends_block, age_ticks);
	event_write_release(&sink->events, kind, age_ticks, bytes, ends_block);
}

void event_sink_end_process(struct event_sink *sink, uint32_t process)
{
	tally_end_process(&sink->tally, process);
	event_write_with_argument(&sink->events, OP_END_PROCESS, process);
}
