#include <string.h>

#include "common/trace/summary.h"

static void put_counts(buffer *out, const struct costs *costs)
{
	buffer_numbers(out, costs->allocations, costs->temporary, costs->leaked_allocations);
}

static void put_bytes(buffer *out, const struct costs *costs)
{
	buffer_numbers(out, costs->allocated_bytes, costs->peak_bytes, costs->leaked_bytes);
}

static void put_costs(buffer *out, const struct costs *costs)
{
	put_counts(out, costs);
	put_bytes(out, costs);
}

static void put_double(buffer *out, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	buffer_varint(out, bits);
}

static void put_variances(buffer *out, const struct variances *variances)
{
	for (size_t column = 0; column < LENGTH(summary_metrics); column++)
		put_double(out, variances->metric[summary_metrics[column]]);
	put_double(out, variances->allocated_bytes);
}

static buffer *entry_in(struct packet_builder *packet, enum summary_section tag)
{
	packet_builder_next_entry(packet);
	return &packet->sections[tag];
}

static void write_totals(buffer *out, const struct ledger *ledger)
{
	put_costs(out, &ledger->totals);
	buffer_varint(out, ledger->peak_at_ms);
	put_variances(out, &ledger->variances);
	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		buffer_numbers(out, ledger->allocations_by_size[bucket], ledger->bytes_by_size[bucket],
		               ledger->frees_by_age[bucket]);
}

static void write_rows(struct packet_builder *packet, const struct ledger *ledger)
{
	uint32_t next_stack = 0;

	for (size_t row = 0; row < ledger->stacks.count; row++) {
		const struct stack_costs *entry = &ledger->stacks.items[row];

		buffer_varint(entry_in(packet, SUMMARY_ROW_STACKS), entry->stack - next_stack);
		next_stack = entry->stack + 1;
		put_counts(&packet->sections[SUMMARY_ROW_COUNTS], &entry->costs);
		put_bytes(&packet->sections[SUMMARY_ROW_BYTES], &entry->costs);
		if (row < ledger->stack_variances.count)
			put_variances(&packet->sections[SUMMARY_ROW_VARIANCES], &ledger->stack_variances.items[row]);
	}
}

static void write_leaks(struct packet_builder *packet, const struct ledger *ledger)
{
	struct leak last = { 0 };

	vec_for(leak, &ledger->leaks) {
		buffer *out = entry_in(packet, SUMMARY_LEAKS);

		buffer_signed(out, (int64_t)leak->stack - last.stack);
		buffer_signed(out, (int64_t)leak->thread - last.thread);
		buffer_numbers(out, leak->bytes, leak->allocations);
		last = *leak;
	}
}

static void write_timeline(struct packet_builder *packet, const struct ledger *ledger)
{
	vec_for(point, &ledger->timeline)
		buffer_numbers(entry_in(packet, SUMMARY_POINTS), point->time_ms, point->live_bytes,
		               point->highest_bytes, point->allocations, point->temporary);
	vec_for(point, &ledger->timeline) {
		uint32_t next_stack = 0;

		vec_for(change, &point->changes) {
			buffer_numbers(entry_in(packet, SUMMARY_CHANGE_STACKS), point - ledger->timeline.items,
			               change->stack - next_stack);
			next_stack = change->stack + 1;
			buffer_signed(&packet->sections[SUMMARY_CHANGE_BYTES], change->live_bytes);
		}
	}
}

static void write_history(buffer *out, const struct history *history)
{
	const int64_t *live = history->live_bytes.items;

	buffer_numbers(out, history->process, history->points.count, history->stacks.count);
	vec_for(point, &history->points)
		buffer_numbers(out, point->time_ms, point->busy_ticks, point->allocations);
	vec_for(stack, &history->stacks) {
		buffer_varint(out, *stack);
		for (size_t point = 0; point < history->points.count; point++, live++)
			buffer_signed(out, *live - (point > 0 ? live[-1] : 0));
	}
}

void summary_write(struct trace_writer *writer, enum ledger_id id, const struct ledger *ledger)
{
	struct packet_builder packet = { .writer = writer, .type = PACKET_SUMMARY + id };

	write_totals(entry_in(&packet, SUMMARY_TOTALS), ledger);
	vec_for(costs, &ledger->processes)
		put_costs(entry_in(&packet, SUMMARY_PROCESSES), costs);
	vec_for(costs, &ledger->threads)
		put_costs(entry_in(&packet, SUMMARY_THREADS), costs);
	write_rows(&packet, ledger);
	write_leaks(&packet, ledger);
	write_timeline(&packet, ledger);
	vec_for(history, &ledger->histories)
		write_history(entry_in(&packet, SUMMARY_HISTORIES), history);
	buffer_varint(entry_in(&packet, SUMMARY_HISTORY_COUNT), ledger->histories.count);
	packet_builder_submit(&packet);
}
