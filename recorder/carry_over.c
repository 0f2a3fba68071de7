#include "recorder/carry_over.h"

struct live_class {
	enum thread_id thread;
	enum stack_id stack;
	uint32_t marks;
	uint64_t size;
	struct block_sum live;
};

/* Classes that differ in nothing but their file become one. */
struct live_classes {
	VEC(struct live_class) list;
	uint32_t *new_ids; /* by the earlier id */
};

struct carry {
	struct recording *recording;
	uint32_t shift_ticks;
	struct live_classes ledgers[LEDGER_COUNT];
	uint32_t *processes, *threads; /* by the earlier id: the new one plus 1, or 0 */
};

static void list_live_classes(struct live_classes *classes, const struct event_sink *sink)
{
	const struct cost_counter *counter = &sink->counter;
	AUTO_IDMAP numbers = { 0 };

	classes->new_ids = xcalloc(counter->classes.count + 1, sizeof(*classes->new_ids));
	for (uint32_t id = 0; id < counter->classes.count; id++) {
		const struct allocation_class *old = &counter->classes.items[id];
		struct live_class empty = {
			old->thread, old->stack, event_sink_marks_of(sink, id), old->size, { 0, 0 }
		};

		if (old->live_blocks == 0 || !counter->processes.items[old->process].running)
			continue;
		uint64_t key = hash_word(
			hash_word(hash_word(0, (uint64_t)empty.thread << 32 | empty.stack), empty.size), empty.marks);
		struct live_class *merged = vec_item_for(&classes->list, &numbers, key, empty);

		merged->live.blocks += old->live_blocks;
		merged->live.bytes += counter->sample_bytes ? old->live_blocks * empty.size : (uint64_t)old->live_bytes;
		classes->new_ids[id] = merged - classes->list.items;
	}
}

static enum thread_id carry_thread(struct carry *carry, enum thread_id id)
{
	struct catalog *catalog = &carry->recording->catalog;
	const struct catalog *earlier = &carry->recording->earlier.catalog;
	struct thread thread = earlier->threads.items[id];

	if (carry->threads[id] == 0) {
		vec_push(&catalog->threads, (struct thread){ carry->processes[thread.process] - 1, thread.tid,
		                                             catalog_import_name(catalog, earlier, thread.name) });
		carry->threads[id] = catalog->threads.count;
	}
	return carry->threads[id] - 1;
}

static void carry_process(struct carry *carry, struct tracee *tracee)
{
	struct catalog *catalog = &carry->recording->catalog;
	const struct catalog *earlier = &carry->recording->earlier.catalog;
	const struct process *old = &earlier->processes.items[tracee->stream.process];

	vec_push(&catalog->processes,
	         (struct process){ old->pid, old->parent_pid, catalog_import_name(catalog, earlier, old->command),
	                           .allocator = catalog_import_name(catalog, earlier, old->allocator) });
	carry->processes[tracee->stream.process] = catalog->processes.count;
	tracee->stream.process = catalog->processes.count - 1;
	tracee->title = catalog_import_name(catalog, earlier, tracee->title);
}

static void move_block(const struct carry *carry, struct block *block)
{
	block->class_id = carry->ledgers[LEDGER_HEAP].new_ids[block->class_id];
	block->tick -= carry->shift_ticks;
}

static void move_mappings(const struct carry *carry, const piece_list *pieces, struct idmap *moved)
{
	vec_for(piece, pieces) {
		if (piece->mapping->class_id == NO_CLASS || idmap_get(moved, (uintptr_t)piece->mapping))
			continue;
		idmap_put(moved, (uintptr_t)piece->mapping, 1);
		piece->mapping->class_id = carry->ledgers[LEDGER_MAPPED].new_ids[piece->mapping->class_id];
		piece->mapping->tick -= carry->shift_ticks;
	}
}

static void move_stream(struct carry *carry, struct process_stream *stream)
{
	AUTO_FREE piece_list pieces = { 0 };
	AUTO_IDMAP moved = { 0 };
	struct block *slots;

	for (size_t position = 0, count; (count = block_table_slots_from(&stream->blocks, position, &slots)) > 0;
	     position += count)
		for (struct block *block = slots; block < slots + count; block++)
			if (block->address != 0)
				move_block(carry, block);
	mapped_ranges_list(&stream->ranges, &pieces);
	move_mappings(carry, &pieces, &moved);
	vec_for(entry, &stream->rings) {
		struct ring_state *ring = *entry;

		ring->thread = ring->thread == NO_THREAD ? NO_THREAD : carry_thread(carry, ring->thread);
		ring->last_blocks.class_id = ring->last_blocks.resized_class = 0;
		vec_for(block, &ring->pending_frees)
			move_block(carry, block);
		vec_for(unmap, &ring->pending_unmaps)
			move_mappings(carry, unmap, &moved);
	}
	generated_code_carry(stream);
}

static void carry_blocks(struct carry *carry, enum ledger_id ledger)
{
	struct recording *recording = carry->recording;
	const struct cost_counter *counter = &recording->sinks[ledger].counter;

	vec_for(old, &carry->ledgers[ledger].list) {
		event_sink_carry(&recording->sinks[ledger], carry_thread(carry, old->thread),
		                 stack_table_carry_stack(recording, old->stack), old->size, old->live, old->marks);
		if (ledger == LEDGER_HEAP)
			recording->earlier_totals.leaked_allocations -=
				cost_counter_scaled(counter, vec_last(&counter->classes), old->live.blocks);
		if (recording->symbolizer)
			symbolizer_restart(recording->symbolizer);
		recording_flush_if_full(recording, &recording->sinks[ledger]);
	}
}

static void begin_file(struct carry *carry, struct process_table *table)
{
	struct recording *recording = carry->recording;
	const struct catalog *earlier = &recording->earlier.catalog;

	carry->processes = xcalloc(earlier->processes.count + 1, sizeof(*carry->processes));
	carry->threads = xcalloc(earlier->threads.count + 1, sizeof(*carry->threads));
	vec_for(tracee, &table->tracees)
		carry_process(carry, *tracee);
	tunable_report_carry(&recording->tunables, &recording->catalog, earlier, carry->processes);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		carry_blocks(carry, ledger);
	vec_for(tracee, &table->tracees) {
		move_stream(carry, &(*tracee)->stream);
		atomic_fetch_add(&(*tracee)->stream.header->stack_generation, 1);
		tracee_set_state(*tracee, (*tracee)->state);
	}
	if (recording->symbolizer)
		symbolizer_restart(recording->symbolizer);
	recording_flush(recording);
	trace_writer_sync(recording->writer);
}

int carry_over(struct process_table *table, int fd)
{
	struct recording *recording = table->recording;
	struct carry carry = { recording, .shift_ticks = recording->now_ms / TICK_MS };
	uint64_t shift_ms = (uint64_t)carry.shift_ticks * TICK_MS;

	process_table_end_file(table, shift_ms);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
		event_sink_catch_up(&recording->sinks[ledger], carry.shift_ticks);
		list_live_classes(&carry.ledgers[ledger], &recording->sinks[ledger]);
	}
	int error = recording_end_file(recording);

	recording_begin_file(recording, fd, shift_ms, table->tracees.count);
	begin_file(&carry, table);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
		vec_free(&carry.ledgers[ledger].list);
		free(carry.ledgers[ledger].new_ids);
	}
	free(carry.processes);
	free(carry.threads);
	return error;
}
