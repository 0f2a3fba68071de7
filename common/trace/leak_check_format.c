#include "common/trace/leak_check_format.h"

#include "common/protocol/limits.h"

enum { FLAG_FINAL = 1 };

void lost_row_write(buffer *out, const struct lost_row *row)
{
	buffer_numbers(out, row->stack, row->thread, row->marks_passed, row->size, row->first_ms,
	               row->last_ms - row->first_ms, row->direct.bytes, row->direct.blocks, row->indirect.bytes,
	               row->indirect.blocks);
}

void holder_row_write(buffer *out, const struct holder_row *row)
{
	buffer_numbers(out, row->stack, row->held.bytes, row->held.blocks, row->kind, row->first_frame, row->last_frame,
	               row->tid, row->name, row->mapping_stack, 2 * row->path_length + row->is_path_cut);
	for (size_t i = 0; i < row->path_length; i++)
		buffer_varint(out, row->path[i]);
}

void leak_check_write(buffer *out, const struct leak_check *check)
{
	buffer_numbers(out, check->process, check->time_ms, check->pause_us, check->is_final ? FLAG_FINAL : 0,
	               check->outcome, check->reason, check->live.bytes, check->live.blocks, check->lost_count,
	               check->holder_count);
}

static struct block_sum read_sum(struct cursor *in)
{
	uint64_t bytes = cursor_below(in, LIMIT_LIVE_BYTES);

	return (struct block_sum){ bytes, cursor_below(in, LIMIT_LIVE_BYTES) };
}

bool lost_row_read(struct catalog *catalog, struct cursor *in)
{
	struct lost_row row;

	row.stack = cursor_below(in, catalog->stacks.count);
	row.thread = cursor_below(in, catalog->threads.count);
	row.marks_passed = cursor_below(in, catalog->marks.count + 1);
	row.size = cursor_below(in, LIMIT_BLOCK_BYTES + 1);
	row.first_ms = cursor_below(in, LIMIT_TIME_MS);
	row.last_ms = row.first_ms + cursor_below(in, LIMIT_TIME_MS - row.first_ms);
	row.direct = read_sum(in);
	row.indirect = read_sum(in);
	if (!in->failed)
		vec_push(&catalog->leaks.lost, row);
	return !in->failed;
}

bool holder_row_read(struct catalog *catalog, struct cursor *in)
{
	struct holder_row row = { .stack = cursor_below(in, catalog->stacks.count) };

	row.held = read_sum(in);

	uint64_t kind = cursor_varint(in);

	row.kind = kind < HOLDER_KIND_COUNT ? kind : HOLDER_UNKNOWN;
	row.first_frame = cursor_below(in, catalog->frames.count);
	row.last_frame = cursor_below(in, catalog->frames.count);
	row.tid = cursor_below(in, INT32_MAX);
	row.name = cursor_below(in, names_count(&catalog->names));
	row.mapping_stack = cursor_below(in, catalog->stacks.count);

	uint64_t path = cursor_below(in, 2 * (LIMIT_HOLDER_PATH + UINT64_C(1)));

	row.path_length = path / 2;
	row.is_path_cut = path % 2;
	for (size_t i = 0; i < row.path_length; i++)
		row.path[i] = cursor_below(in, catalog->stacks.count);
	if (!in->failed)
		vec_push(&catalog->leaks.holders, row);
	return !in->failed;
}

static bool take_from(struct block_sum *left, struct block_sum part)
{
	return !__builtin_sub_overflow(left->bytes, part.bytes, &left->bytes) &&
	       !__builtin_sub_overflow(left->blocks, part.blocks, &left->blocks);
}

/* No block counts twice, so no sum over the rows of a check can overflow. */
static bool rows_fit(const struct catalog *catalog, const struct leak_check *check)
{
	struct block_sum left = check->live;

	for (size_t i = 0; i < check->lost_count; i++) {
		const struct lost_row *row = &catalog->leaks.lost.items[check->first_lost + i];

		if (catalog->threads.items[row->thread].process != check->process || !take_from(&left, row->direct) ||
		    !take_from(&left, row->indirect))
			return false;
	}
	for (size_t i = 0; i < check->holder_count; i++)
		if (!take_from(&left, catalog->leaks.holders.items[check->first_holder + i].held))
			return false;
	return true;
}

bool leak_check_read(struct catalog *catalog, struct cursor *in)
{
	struct leak_checks *leaks = &catalog->leaks;
	struct leak_check check = { .process = cursor_below(in, catalog->processes.count) };

	check.time_ms = cursor_below(in, LIMIT_TIME_MS);
	check.pause_us = cursor_below(in, LIMIT_TIME_MS);

	uint64_t flags = cursor_varint(in), outcome = cursor_varint(in);

	check.is_final = flags & FLAG_FINAL;
	check.outcome = outcome < LEAK_CHECK_OUTCOME_COUNT ? outcome : LEAK_CHECK_FAILED;
	check.reason = cursor_below(in, names_count(&catalog->names));
	check.live = read_sum(in);
	leak_checks_place_next(leaks, &check);
	check.lost_count = cursor_below(in, leaks->lost.count - check.first_lost + 1);
	check.holder_count = cursor_below(in, leaks->holders.count - check.first_holder + 1);
	if (in->failed || !rows_fit(catalog, &check))
		return false;
	vec_push(&leaks->checks, check);
	return true;
}
