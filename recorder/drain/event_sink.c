#include "recorder/drain/event_sink.h"

enum { ROOMY_CLASSES = 5000, FIRST_SWEEP_CLASSES = 1 << 18, MAX_SUMMARY_LEAKS = 1 << 21 };

void event_sink_init(struct event_sink *sink, enum ledger_id id, const struct catalog *catalog,
                     struct trace_writer *writer)
{
	*sink = (struct event_sink){ .events.packet = { .writer = writer, .type = PACKET_EVENTS + id },
		                     .sweep_at = FIRST_SWEEP_CLASSES };
	cost_counter_init(&sink->counter, catalog, id == LEDGER_HEAP ? catalog->sample_bytes : 0, false);
	/* Most programs have few classes, which a roomy table finds at the first probe. */
	idmap_reserve(&sink->class_of_key, id == LEDGER_HEAP ? ROOMY_CLASSES : 0);
	sink->counter.max_leaks = MAX_SUMMARY_LEAKS;
}

bool event_sink_finish(struct event_sink *sink, struct ledger *ledger)
{
	idmap_destroy(&sink->class_of_key);
	vec_free(&sink->spare_classes);
	vec_free(&sink->marks_of_class);
	cost_counter_finish(&sink->counter, ledger);
	return !sink->counter.leaks_dropped;
}

void event_sink_catch_up(struct event_sink *sink, uint64_t tick)
{
	if (tick <= sink->counter.tick)
		return;
	event_write_with_argument(&sink->events, OP_TICKS, tick - sink->counter.tick);
	cost_counter_advance(&sink->counter, tick);
}

/* Without this, a program whose sizes or threads never repeat would make memory grow with its events. */
static void sweep(struct event_sink *sink)
{
	struct idmap old = sink->class_of_key;
	const struct allocation_class *classes = sink->counter.classes.items;

	sink->class_of_key = (struct idmap){ 0 };
	sink->spare_classes.count = 0;
	idmap_reserve(&sink->class_of_key, old.count);
	for (const struct idmap_entry *entry = old.entries; entry < old.entries + old.capacity; entry++)
		if (entry->id != 0 && classes[entry->id - 1].live_blocks > 0)
			idmap_put(&sink->class_of_key, entry->key, entry->id);
	for (size_t class_id = sink->counter.classes.count; class_id-- > 0;)
		if (classes[class_id].live_blocks == 0)
			vec_push(&sink->spare_classes, class_id);
	sink->sweep_at = MAX(sink->sweep_at, 2 * sink->class_of_key.count);
	idmap_destroy(&old);
}

static void set_marks(struct event_sink *sink, uint32_t class_id, uint32_t marks)
{
	if (marks > 0) {
		vec_extend(&sink->marks_of_class, (size_t)class_id + 1);
		sink->marks_of_class.items[class_id] = marks;
	}
}

uint32_t event_sink_carry(struct event_sink *sink, enum thread_id thread, enum stack_id stack, uint64_t size,
                          struct block_sum live, uint32_t marks)
{
	uint32_t class_id = sink->counter.classes.count;

	set_marks(sink, class_id, marks);
	cost_counter_define_class(&sink->counter, class_id, thread, stack, size, true);
	cost_counter_carry(&sink->counter, &sink->counter.classes.items[class_id], live.blocks, live.bytes);
	event_write_carry(&sink->events, thread, stack, size, live, marks);
	sink->sweep_at++;
	return class_id;
}

static uint32_t define(struct event_sink *sink, uint64_t key, enum thread_id thread, enum stack_id stack, uint64_t size)
{
	uint32_t class_id = sink->spare_classes.count > 0 ? sink->spare_classes.items[--sink->spare_classes.count]
	                                                  : sink->counter.classes.count;

	/* The empty stack may stand for one that is not known yet, so the next allocation must look again. */
	idmap_put(&sink->class_of_key, stack != 0 ? key : hash_word(key, class_id), class_id + 1);
	set_marks(sink, class_id, sink->earlier_marks + sink->counter.catalog->marks.count);
	cost_counter_define_class(&sink->counter, class_id, thread, stack, size, true);
	return class_id;
}

uint32_t event_sink_allocate_new(struct event_sink *sink, uint64_t key, enum thread_id thread, enum stack_id stack,
                                 uint64_t size)
{
	if (sink->spare_classes.count == 0 && sink->counter.classes.count >= sink->sweep_at)
		sweep(sink);

	bool reused = sink->spare_classes.count > 0;
	uint32_t class_id = define(sink, key, thread, stack, size);

	cost_counter_allocate(&sink->counter, &sink->counter.classes.items[class_id]);
	event_write_new_class(&sink->events, class_id, reused, thread, stack, size);
	return class_id;
}

void event_sink_sweep_before_tally(struct event_sink *sink)
{
	if (sink->class_of_key.count >= sink->sweep_at)
		sweep(sink);
}

uint32_t event_sink_define(struct event_sink *sink, uint64_t key, enum thread_id thread, enum stack_id stack,
                           uint64_t size)
{
	bool reused = sink->spare_classes.count > 0;
	uint32_t class_id = define(sink, key, thread, stack, size);

	event_write_definition(&sink->events, class_id, reused, thread, stack, size);
	return class_id;
}

void event_sink_release(struct event_sink *sink, uint32_t class_id, uint32_t born_tick, uint64_t bytes, bool ends_block)
{
	uint32_t age_ticks = sink->counter.tick - born_tick;

	cost_counter_release(&sink->counter, &sink->counter.classes.items[class_id], bytes, ends_block, age_ticks);
	event_write_release(&sink->events, class_id, age_ticks, bytes, ends_block);
}

void event_sink_end_process(struct event_sink *sink, enum process_id process)
{
	cost_counter_end_process(&sink->counter, process);
	event_write_with_argument(&sink->events, OP_END_PROCESS, process);
}
