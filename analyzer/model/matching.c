/*
 * Makes the report's rows. Stacks of different builds match when the user's functions on them do: lines, addresses,
 * signatures, compiler suffixes and the runtime's frames all change without the program's behaviour changing.
 */
#include <string.h>

#include "analyzer/model/internals.h"

enum { KEY_SAME_BUILD = 0, KEY_ANY_MODULE = 1 };

/* Nameless code matches by offset within one build, and by its module's name across builds. Programs that differ in
 * name are one. */
static void find_module_keys(struct report *report)
{
	struct report_internals *internals = report->internals;
	const struct catalog *catalog = &report->profile.catalog;
	AUTO_IDMAP traces_by_name = { 0 };

	internals->module_keys = report_table(report, catalog->modules.count, sizeof(*internals->module_keys));
	vec_extend(&internals->module_traces, catalog->modules.count);
	for (size_t id = 0; id < catalog->modules.count; id++) {
		const char *name = basename(catalog_text(catalog, catalog->modules.items[id].path));
		const char *suffix = strstr(name, ".so");
		uint64_t key = internals->module_keys[id] =
			hash_bytes(0, name, suffix ? (size_t)(suffix - name) : strlen(name)) | 2;

		idmap_put(&traces_by_name, key,
		          idmap_get(&traces_by_name, key) + MAX(internals->module_traces.items[id], 1));
	}
	for (size_t id = 0; id < catalog->modules.count; id++) {
		uint32_t traces = idmap_get(&traces_by_name, internals->module_keys[id]);

		if (catalog->modules.items[id].build_id && traces > 1 && internals->module_traces.items[id] == traces)
			internals->module_keys[id] = KEY_SAME_BUILD;
		else if (traces == 1 &&
		         !strstr(basename(catalog_text(catalog, catalog->modules.items[id].path)), ".so"))
			internals->module_keys[id] = KEY_ANY_MODULE;
	}
}

bool matches_by_offset(const struct report *report, uint32_t frame)
{
	return report->internals->module_keys[report->profile.catalog.frames.items[frame].module] == KEY_SAME_BUILD;
}

uint64_t matching_key(const struct report *report, uint32_t id, uint32_t symbol)
{
	const struct catalog *catalog = &report->profile.catalog;
	const struct frame *frame = &catalog->frames.items[id];
	name_id function =
		symbol < frame->symbol_count ? catalog->symbols.items[frame->first_symbol + symbol].function : 0;
	uint64_t module_key = report->internals->module_keys[frame->module];

	if (function && frame->module == 0) {
		const char *file = basename(catalog_text(catalog, catalog->symbols.items[frame->first_symbol].file));

		return hash_bytes(derived_name(report, function, FORM_MATCHED), file, strlen(file));
	}
	if (function)
		return hash_word(0, derived_name(report, function, FORM_MATCHED));
	return module_key == KEY_SAME_BUILD ? function_key(catalog, id, symbol) : module_key;
}

struct stack_key {
	uint64_t path, innermost;
};

/* A function that the compiler split in two calls itself, so direct recursion counts once. */
static struct stack_key extend_key(const struct report *report, struct stack_key key, uint32_t frame)
{
	struct frame_role role = report->internals->frame_roles[frame];
	uint32_t lines = MAX(report->profile.catalog.frames.items[frame].symbol_count, 1);

	if (role.starts)
		key = (struct stack_key){ 0 };
	for (uint32_t symbol = lines; role.rank != RANK_NONE && symbol-- > role.user_symbol;) {
		enum code_kind kind = frame_symbol_kind(report, frame, symbol);
		uint64_t function = is_users(kind) ? matching_key(report, frame, symbol) : 0;

		if (function && function != key.innermost)
			key = (struct stack_key){ hash_word(key.path, function), function };
	}
	return key;
}

static struct stack_key *find_stack_keys(const struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	struct stack_key *keys = xcalloc(catalog->stacks.count, sizeof(*keys));

	for (size_t id = 1; id < catalog->stacks.count; id++)
		keys[id] = extend_key(report, keys[catalog->stacks.items[id].parent], catalog->stacks.items[id].frame);
	return keys;
}

struct grouping {
	struct report *report;
	struct stack_key *keys;
	struct idmap row_by_key;  /* to the row's index plus 1 */
	struct idmap old_figures; /* (row, costs) to 1 plus how many of the baseline's stacks have them */
	VEC(uint8_t) sides;
	VEC(double) claims; /* by row: how well its stack stands for it */
};

static uint32_t row_for(struct grouping *grouping, uint32_t stack)
{
	struct report *report = grouping->report;
	struct report_internals *internals = report->internals;
	uint64_t key = grouping->keys[anchor_of(report, stack)].path;

	if (anchor_of(report, stack) == 0) {
		struct frame_walk walk = walk_from_site(report, stack);

		key = matching_key(report, report->profile.catalog.stacks.items[walk.node].frame, walk.symbol);
	}

	uint32_t row = idmap_get(&grouping->row_by_key, key);

	if (row && grouping->sides.items)
		return row - 1;
	vec_push(&internals->rows, (struct stack_costs){ .stack = stack });
	vec_push(&grouping->sides, 0);
	vec_push(&grouping->claims, 0);
	if (report->is_diff)
		vec_extend(&internals->rows_before, internals->rows.count);
	if (report->sampled)
		vec_extend(&internals->row_variances, internals->rows.count);
	idmap_put(&grouping->row_by_key, key, internals->rows.count);
	return internals->rows.count - 1;
}

static uint64_t figures_key(uint32_t row, const struct costs *costs)
{
	return hash_word(hash_word(hash_word(hash_word(0, row), costs->allocations), costs->allocated_bytes),
	                 costs->leaked_bytes);
}

/* A row shows the lines of one of its stacks: the heaviest whose figures the baseline does not have. */
static void offer_stack(struct grouping *grouping, uint32_t row, const struct stack_costs *entry)
{
	double weight = 1 + (double)entry->costs.allocated_bytes + (double)entry->costs.allocations;
	uint64_t key = figures_key(row, &entry->costs);
	uint32_t old = idmap_get(&grouping->old_figures, key);
	double claim = old > 1 ? 1 - 1 / (1 + weight) : weight;

	if (old > 1)
		idmap_put(&grouping->old_figures, key, old - 1);
	if (claim > grouping->claims.items[row]) {
		grouping->claims.items[row] = claim;
		grouping->report->internals->rows.items[row].stack = entry->stack;
	}
}

static void add_side(struct grouping *grouping, const struct ledger *ledger, const uint32_t *baseline_stacks)
{
	struct report_internals *internals = grouping->report->internals;

	for (size_t i = 0; i < ledger->stacks.count; i++) {
		const struct stack_costs *entry = &ledger->stacks.items[i];
		uint32_t row = row_for(grouping, baseline_stacks ? baseline_stacks[entry->stack] : entry->stack);

		costs_add(&internals->rows.items[row].costs, &entry->costs, baseline_stacks ? -1 : 1);
		grouping->sides.items[row] |= baseline_stacks ? SIDE_BEFORE : SIDE_AFTER;
		if (grouping->report->sampled && i < ledger->stack_variances.count)
			variances_add(&internals->row_variances.items[row], &ledger->stack_variances.items[i]);
		if (baseline_stacks) {
			uint64_t key = figures_key(row, &entry->costs);

			costs_add(&internals->rows_before.items[row], &entry->costs, 1);
			idmap_put(&grouping->old_figures, key, (idmap_get(&grouping->old_figures, key) ?: 1) + 1);
		} else {
			offer_stack(grouping, row, entry);
		}
	}
}

void rows_build(struct report *report, const uint32_t *baseline_stacks)
{
	struct report_internals *internals = report->internals;

	if (!internals->by_function) {
		report->rows = report->ledger->stacks.items;
		report->row_count = report->ledger->stacks.count;
		report->row_variances = report->sampled ? report->ledger->stack_variances.items : NULL;
		return;
	}
	find_module_keys(report);

	struct grouping grouping = { .report = report, .keys = find_stack_keys(report) };

	if (report->is_diff)
		add_side(&grouping, &report->baseline.ledgers[report->options.ledger], baseline_stacks);
	add_side(&grouping, report->ledger, NULL);
	report->rows = internals->rows.items;
	report->rows_before = internals->rows_before.items;
	report->row_variances = internals->row_variances.items;
	report->row_count = internals->rows.count;
	internals->row_sides = grouping.sides.items;
	free(grouping.keys);
	idmap_destroy(&grouping.row_by_key);
	idmap_destroy(&grouping.old_figures);
	vec_free(&grouping.claims);
}
