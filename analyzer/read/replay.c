#include "analyzer/read/replay.h"

#include "common/protocol/limits.h"

void replay_init(struct replay *replay, enum ledger_id ledger, struct selection *selection,
                 const struct load_request *request)
{
	*replay = (struct replay){
		.selection = selection,
		.request = request,
		.observed = request->observe && request->observed_ledger == ledger,
	};
	tally_init(&replay->tally, selection->catalog, ledger == LEDGER_HEAP ? selection->catalog->sample_bytes : 0,
	           request->detailed_timeline);
}

bool replay_define_kind(struct replay *replay, uint32_t kind, uint32_t thread, uint32_t stack, uint64_t size)
{
	struct selection *selection = replay->selection;
	struct tally *tally = &replay->tally;

	if (kind > tally->kinds.count || kind >= LIMIT_TABLE_ENTRIES || size > LIMIT_BLOCK_BYTES)
		return false;
	if (kind < tally->kinds.count && tally->kinds.items[kind].live_blocks > 0 &&
	    tally->kinds.items[kind].process != tally->lingering_process)
		return false;
	tally_define_kind(tally, kind, thread, stack, size,
	                  selection_has_size(selection, size) && selection_has_marks(selection, replay->marks_passed) &&
	                          selection_has_thread(selection, thread) && selection_has_stack(selection, stack));
	return true;
}

static bool is_selected(const struct replay *replay, const struct kind *kind, uint32_t age_ticks)
{
	uint64_t allocated_at = replay->tally.tick - (age_ticks == AGE_UNKNOWN ? 0 : age_ticks);

	return kind->process != NO_PROCESS && selection_has_tick(replay->selection, allocated_at);
}

static void observe(const struct replay *replay, const struct kind *kind, uint64_t size, bool is_free)
{
	const struct catalog *catalog = replay->selection->catalog;
	struct block_event event = { kind->stack, kind->thread, size, replay->tally.tick * catalog->tick_ms, is_free };

	replay->request->observe(replay->request->context, catalog, &event);
}

bool replay_allocate(struct replay *replay, uint32_t id)
{
	if (id >= replay->tally.kinds.count)
		return false;

	struct kind *kind = &replay->tally.kinds.items[id];

	if (!is_selected(replay, kind, 0))
		return true;
	if (replay->tally.live_bytes > 2 * LIMIT_LIVE_BYTES || kind->live_blocks == UINT32_MAX)
		return false;
	tally_allocate(&replay->tally, kind);
	if (replay->observed)
		observe(replay, kind, kind->size, false);
	return true;
}

static bool can_free(const struct replay *replay, uint32_t id, uint32_t age_ticks)
{
	return id < replay->tally.kinds.count && (age_ticks <= replay->tally.tick || age_ticks == AGE_UNKNOWN);
}

bool replay_free(struct replay *replay, uint32_t id, uint32_t age_ticks, bool temporary)
{
	if (!can_free(replay, id, age_ticks))
		return false;

	struct kind *kind = &replay->tally.kinds.items[id];

	if (!is_selected(replay, kind, age_ticks))
		return true;
	if (kind->live_blocks == 0 || kind->live_bytes < (int64_t)kind->size)
		return false;
	tally_free(&replay->tally, kind, age_ticks, temporary);
	if (replay->observed)
		observe(replay, kind, kind->size, true);
	return true;
}

bool replay_release(struct replay *replay, uint32_t id, uint32_t age_ticks, uint64_t bytes, bool ends_block)
{
	if (!can_free(replay, id, age_ticks) || replay->tally.sample_bytes != 0)
		return false;

	struct kind *kind = &replay->tally.kinds.items[id];

	if (!is_selected(replay, kind, age_ticks))
		return true;
	if (kind->live_blocks == 0 || bytes > (uint64_t)kind->live_bytes)
		return false;
	tally_release(&replay->tally, kind, bytes, ends_block, age_ticks);
	if (replay->observed)
		observe(replay, kind, bytes, true);
	return true;
}

void replay_finish(struct replay *replay, struct ledger *ledger)
{
	tally_finish(&replay->tally, ledger);
}
