#include "recorder/drain/book.h"

enum { ROOMY_KINDS = 5000, FIRST_SWEEP_KINDS = 1 << 18, MAX_SUMMARY_LEAKS = 1 << 21 };

void book_init(struct book *book, enum ledger_id id, const struct catalog *catalog, struct trace_writer *writer)
{
	*book = (struct book){ .events.frame = { .writer = writer, .type = FRAME_EVENTS + id },
		               .sweep_at = FIRST_SWEEP_KINDS };
	tally_init(&book->tally, catalog, id == LEDGER_HEAP ? catalog->sample_bytes : 0, false);
	/* Most programs have few kinds, which a roomy table finds at the first probe. */
	idmap_reserve(&book->kind_of_key, id == LEDGER_HEAP ? ROOMY_KINDS : 0);
	book->tally.max_leaks = MAX_SUMMARY_LEAKS;
}

bool book_finish(struct book *book, struct ledger *ledger)
{
	idmap_destroy(&book->kind_of_key);
	vec_free(&book->spare_kinds);
	tally_finish(&book->tally, ledger);
	return !book->tally.leaks_dropped;
}

void book_catch_up(struct book *book, uint64_t tick)
{
	if (tick <= book->tally.tick)
		return;
	event_write_with_argument(&book->events, OP_TICKS, tick - book->tally.tick);
	tally_advance(&book->tally, tick);
}

/* Without this, a program whose sizes or threads never repeat would make memory grow with its events. */
static void sweep(struct book *book)
{
	struct idmap old = book->kind_of_key;
	const struct kind *kinds = book->tally.kinds.items;

	book->kind_of_key = (struct idmap){ 0 };
	idmap_reserve(&book->kind_of_key, old.count);
	for (const struct idmap_entry *entry = old.entries; entry < old.entries + old.capacity; entry++)
		if (entry->id != 0 && kinds[entry->id - 1].live_blocks > 0)
			idmap_put(&book->kind_of_key, entry->key, entry->id);
	for (size_t kind = book->tally.kinds.count; kind-- > 0;)
		if (kinds[kind].live_blocks == 0)
			vec_push(&book->spare_kinds, kind);
	book->sweep_at = MAX(book->sweep_at, 2 * book->kind_of_key.count);
	idmap_destroy(&old);
}

uint32_t book_allocate_new(struct book *book, uint64_t key, uint32_t thread, uint32_t stack, uint64_t size)
{
	if (book->spare_kinds.count == 0 && book->tally.kinds.count >= book->sweep_at)
		sweep(book);

	bool reused = book->spare_kinds.count > 0;
	uint32_t kind = reused ? book->spare_kinds.items[--book->spare_kinds.count] : book->tally.kinds.count;

	idmap_put(&book->kind_of_key, key, kind + 1);
	tally_define_kind(&book->tally, kind, thread, stack, size, true);
	tally_allocate(&book->tally, &book->tally.kinds.items[kind]);
	event_write_new_kind(&book->events, kind, reused, thread, stack, size);
	return kind;
}

void book_release(struct book *book, uint32_t kind, uint32_t born_tick, uint64_t bytes, bool ends_block)
{
	uint32_t age_ticks = book->tally.tick - born_tick;

	tally_release(&book->tally, &book->tally.kinds.items[kind], bytes, ends_block, age_ticks);
	event_write_release(&book->events, kind, age_ticks, bytes, ends_block);
}

void book_end_process(struct book *book, uint32_t process)
{
	tally_end_process(&book->tally, process);
	event_write_with_argument(&book->events, OP_END_PROCESS, process);
}
