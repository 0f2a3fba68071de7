#include "analyzer/model/paths.h"

#include "analyzer/model/internals.h"
#include "analyzer/model/top.h"

enum { PREFETCH_ROWS = 16, SWEEP_DIVISOR = 64 };

struct frame_walk walk_callers(const struct report *report, uint32_t stack)
{
	struct frame_walk walk = walk_from_site(report, stack);
	struct display_frame site;

	frame_walk_next(&walk, &site);
	walk.least_rank = walk.trims ? role_at(report, anchor_of(report, stack)).rank : RANK_NONE;
	return walk;
}

/* Equal for stacks whose first `depth` callers look the same. It runs for every row, so it avoids frame_walk. */
static uint64_t callers_key(const struct report *report, uint32_t stack, size_t depth)
{
	const struct catalog *catalog = &report->profile.catalog;
	uint32_t node = anchor_of(report, stack);
	uint64_t key = node ? 0 : stack;
	enum code_rank least = role_at(report, node).rank;

	for (bool is_site = true; node != 0 && depth > 0; is_site = false) {
		uint32_t id = catalog->stacks.items[node].frame;
		const struct frame *frame = &catalog->frames.items[id];
		struct frame_role role = report->internals->frame_roles[id];

		if (frame->symbol_count == 0 && role.rank >= least && !is_site) {
			key = hash_word(key, id);
			depth--;
		}
		for (uint32_t i = role.site_symbol + is_site;
		     role.rank >= least && i < frame->symbol_count && depth > 0; i++) {
			const struct symbol *symbol = &catalog->symbols.items[frame->first_symbol + i];

			if (i == role.site_symbol || frame_symbol_rank(report, id, i) >= least) {
				key = hash_word(key, (uint64_t)symbol->function << 32 |
				                             (symbol->function ? symbol->line : id));
				depth--;
			}
		}
		node = role.starts ? 0 : catalog->stacks.items[node].parent;
	}
	return key;
}

static uint64_t key_of_row(const struct report *report, size_t row, size_t depth)
{
	return callers_key(report, report->rows[row].stack, depth) ?: UINT64_MAX;
}

static uint64_t *keys_at_depth(const struct report *report, const struct site *site, size_t depth)
{
	struct report_internals *internals = report->internals;

	if (!internals->path_keys || internals->path_depth != depth) {
		free(internals->path_keys);
		internals->path_keys = xcalloc(report->row_count + 1, sizeof(*internals->path_keys));
		internals->path_depth = depth;
	}
	/* One site's stacks lie far apart. For a large site it is quicker to go through all rows, in memory order. */
	if (site->row_count > report->row_count / SWEEP_DIVISOR && internals->path_keys[report->row_count] == 0) {
		for (size_t row = 0; row < report->row_count; row++)
			internals->path_keys[row] = key_of_row(report, row, depth);
		internals->path_keys[report->row_count] = 1;
	}
	return internals->path_keys;
}

struct call_paths site_call_paths(const struct report *report, const struct site *site, enum metric metric,
                                  size_t limit, size_t depth)
{
	struct call_paths paths = { 0 };
	AUTO_FREE VEC(struct call_path) groups = { 0 };
	AUTO_IDMAP by_key = { 0 };
	struct top top = { .limit = limit };
	uint64_t *keys = keys_at_depth(report, site, depth);

	for (uint32_t i = 0; i < site->row_count; i++) {
		const struct stack_costs *row = &report->rows[site->rows[i]];
		uint64_t *key = &keys[site->rows[i]];

		if (i + PREFETCH_ROWS < site->row_count) {
			__builtin_prefetch(&report->rows[site->rows[i + PREFETCH_ROWS]].costs.metric[metric]);
			__builtin_prefetch(&keys[site->rows[i + PREFETCH_ROWS]]);
		}
		if (row->costs.metric[metric] == 0)
			continue;
		if (*key == 0)
			*key = key_of_row(report, site->rows[i], depth);
		costs_add(&vec_item_for(&groups, &by_key, *key, (struct call_path){ .stack = row->stack })->costs,
		          &row->costs, 1);
	}
	vec_for(group, &groups) {
		top_offer(&top, group - groups.items, group->costs.metric[metric], group->costs.allocated_bytes);
		paths.other_count += group->costs.metric[metric] != 0;
	}

	AUTO_FREE ranking best = top_finish(&top);

	paths.other_count -= best.count;
	paths.other_cost = site->costs.metric[metric];
	for (size_t i = 0; groups.items && i < best.count; i++) {
		vec_push(&paths.heaviest, groups.items[best.items[i]]);
		paths.other_cost =
			wrapping_difference(paths.other_cost, vec_last(&paths.heaviest)->costs.metric[metric]);
	}
	return paths;
}
