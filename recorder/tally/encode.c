#include <string.h>

#include "common/base/radix_sort.h"
#include "recorder/tally/steps.h"

static size_t events_to_peak(const struct ring_tally *ring)
{
	const struct process_tally *process = ring->process;
	size_t index = ring - process->rings;

	if (index == process->peak.ring)
		return process->peak.event + 1;
	/* As in a merge, of equal times the lower ring comes first. */
	return tally_events_before(ring, (uint64_t)process->peak.time + (index < process->peak.ring));
}

/* Goes through the events of the shorter side only. */
static void split_rows(struct ring_tally *ring, size_t before)
{
	bool counts_before = before <= ring->events.count / 2;
	size_t start = counts_before ? 0 : before, end = counts_before ? before : ring->events.count;
	struct tally_row *rows = ring->rows.items;

	for (size_t index = start; index < end; index++)
		rows[ring->events.items[index].row].count_to_peak++;
	vec_for(missed, &ring->missed_frees)
		rows[missed->row].count_to_peak += missed->event >= start && missed->event < end;
	for (size_t row = 1; !counts_before && row < ring->rows.count; row++)
		rows[row].count_to_peak = rows[row].count - rows[row].count_to_peak;
}

/* Rows compress best by class and kind. */
static uint64_t order_of(const struct tally_row *row)
{
	return (uint64_t)row->class_id << 36 | row->kind;
}

static void add_to_side(struct tally_side *side, const struct tally_row *row, uint32_t count)
{
	if (count == 0)
		return;
	if (side->changes.count == 0 || vec_last(&side->changes)->class_id != row->class_id)
		vec_push(&side->changes, (struct class_change){ .class_id = row->class_id });
	block_counts_add(&vec_last(&side->changes)->counts, row->kind, count);
	encoded_rows_add(&side->rows, row->class_id, row->kind, count);
}

void tally_encode(struct ring_tally *ring)
{
	memset(ring->frees_by_age, 0, sizeof(ring->frees_by_age));
	for (struct tally_side *side = ring->sides; side < ring->sides + SIDE_COUNT; side++) {
		side->changes.count = 0;
		encoded_rows_clear(&side->rows);
	}
	if (ring->process->peak.rise > 0)
		split_rows(ring, events_to_peak(ring));
	radix_sort(ring->rows.items + 1, ring->rows.count - 1, order_of);
	for (const struct tally_row *row = ring->rows.items + 1; row < ring->rows.items + ring->rows.count; row++) {
		add_to_side(&ring->sides[SIDE_TO_PEAK], row, row->count_to_peak);
		add_to_side(&ring->sides[SIDE_AFTER_PEAK], row, row->count - row->count_to_peak);
		if (row->kind != TALLY_ALLOCATION)
			ring->frees_by_age[histogram_bucket(tally_kind_age(row->kind))] += row->count;
	}
}
