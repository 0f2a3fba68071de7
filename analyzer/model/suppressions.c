/* Takes suppressed leaks out of the ledgers, and keeps count of what each rule hid. */
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/pattern_set.h"
#include "analyzer/model/runtime_excess.h"

/* A verdict is a rule's index plus 1, or one of these. */
#define NO_RULE 0
#define UNDECIDED UINT32_MAX

#define BUILTIN_ORIGIN "built-in"

enum { NOTABLE_EXCESS_SHARE = 20 }; /* one in so many of the leaked bytes */

struct matcher {
	struct report *report;
	struct pattern_set patterns;
	uint32_t *name_verdicts, *frame_verdicts;
	struct idmap use_by_pattern;     /* from its address to an index in report.suppressions, plus 1 */
	bool lacks_names;                /* a leak is left that may be a runtime's */
	int64_t excess_bytes[USE_COUNT]; /* left as leaks, on the newer side */
};

static uint32_t *undecided_verdicts(size_t count)
{
	return memset(xreallocarray(NULL, count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static uint32_t earlier_rule(uint32_t a, uint32_t b)
{
	return a == NO_RULE || b == NO_RULE ? a + b : MIN(a, b);
}

static uint32_t judge_name(struct matcher *matcher, name_id name)
{
	const char *text = catalog_text(&matcher->report->profile.catalog, name);
	uint32_t *verdict = &matcher->name_verdicts[name];

	if (*verdict == UNDECIDED)
		*verdict = pattern_set_first_match(&matcher->patterns, text);
	return *verdict;
}

static uint32_t judge_frame(struct matcher *matcher, uint32_t id)
{
	const struct catalog *catalog = &matcher->report->profile.catalog;
	const struct frame *frame = &catalog->frames.items[id];
	uint32_t *verdict = &matcher->frame_verdicts[id];

	if (*verdict != UNDECIDED)
		return *verdict;
	*verdict = judge_name(matcher, catalog->modules.items[frame->module].path);
	for (uint32_t i = 0; i < frame->symbol_count; i++) {
		const struct symbol *symbol = &catalog->symbols.items[frame->first_symbol + i];

		*verdict = earlier_rule(*verdict, judge_name(matcher, symbol->function));
		*verdict = earlier_rule(*verdict, judge_name(matcher, symbol->file));
	}
	return *verdict;
}

static bool has_leak(const struct costs *costs)
{
	return costs->leaked_bytes != 0 || costs->leaked_allocations != 0;
}

static void mark_leaking(uint32_t *verdicts, const struct profile *profile, const uint32_t *stacks)
{
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		vec_for(row, &profile->ledgers[ledger].stacks)
			if (has_leak(&row->costs))
				verdicts[stacks ? stacks[row->stack] : row->stack] = UNDECIDED;
}

/* Judges the leaking stacks and their callers. The outermost frame that matches gets the credit. */
static void judge_stacks(struct matcher *matcher, const uint32_t *baseline_stacks)
{
	struct report *report = matcher->report;
	const struct catalog *catalog = &report->profile.catalog;
	const struct stack_node *nodes = catalog->stacks.items;
	uint32_t *verdicts = report->internals->rule_of_stack =
		report_table(report, catalog->stacks.count, sizeof(*verdicts));
	AUTO_FREE word_list patterns = { 0 };

	vec_for(rule, &report->internals->rules)
		vec_push(&patterns, rule->pattern);
	pattern_set_init(&matcher->patterns, patterns.items, patterns.count);
	matcher->name_verdicts = undecided_verdicts(names_count(&catalog->names));
	matcher->frame_verdicts = undecided_verdicts(catalog->frames.count);
	mark_leaking(verdicts, &report->profile, NULL);
	mark_leaking(verdicts, &report->baseline, baseline_stacks);
	for (size_t id = catalog->stacks.count; id-- > 1;)
		verdicts[nodes[id].parent] |= verdicts[id];
	verdicts[0] = NO_RULE;
	for (size_t id = 1; id < catalog->stacks.count; id++)
		if (verdicts[id] == UNDECIDED)
			verdicts[id] = verdicts[nodes[id].parent] ?: judge_frame(matcher, nodes[id].frame);
	pattern_set_destroy(&matcher->patterns);
	free(matcher->name_verdicts);
	free(matcher->frame_verdicts);
}

static void count_use(struct matcher *matcher, struct suppression_use rule, const struct costs *hidden, int sign)
{
	struct report *report = matcher->report;
	uint64_t key = hash_bytes((uintptr_t)rule.origin, rule.pattern, strlen(rule.pattern));
	struct suppression_use *use = vec_item_for(&report->suppressions, &matcher->use_by_pattern, key, rule);
	struct costs sum = { .leaked_bytes = use->bytes, .leaked_allocations = use->allocations };

	costs_add(&sum, hidden, sign);
	use->stacks += sign;
	use->bytes = sum.leaked_bytes;
	use->allocations = sum.leaked_allocations;
}

/* One side's ledger while its leaks are taken out. The tables are by the stack ids of that side. */
struct side {
	struct profile *profile;
	enum ledger_id id;
	const uint32_t *stacks;       /* to the report's ids; NULL if they are the same */
	struct runtime_block *blocks; /* USE_NONE unless the built-in rules apply */
	bool *excess;                 /* by leak; NULL if none is */
};

static uint32_t report_stack(const struct side *side, uint32_t stack)
{
	return side->stacks ? side->stacks[stack] : stack;
}

static const struct suppression_rule *pattern_rule_of(const struct report *report, uint32_t stack)
{
	const struct report_internals *internals = report->internals;
	uint32_t verdict = internals->rule_of_stack ? internals->rule_of_stack[stack] : NO_RULE;

	return verdict == NO_RULE ? NULL : &internals->rules.items[verdict - 1];
}

static struct costs leaked_part(const struct costs *costs)
{
	return (struct costs){ .leaked_bytes = costs->leaked_bytes, .leaked_allocations = costs->leaked_allocations };
}

/* Corrects threads and processes. Returns the excess of each stack that has any; `row_of_stack` numbers them from 1. */
static struct costs *hide_from_owners(const struct report *report, const struct side *side, struct idmap *row_of_stack)
{
	struct ledger *ledger = &side->profile->ledgers[side->id];
	VEC(struct costs) excesses = { 0 };
	size_t kept = 0;

	vec_for(leak, &ledger->leaks) {
		struct costs costs = { .leaked_bytes = leak->bytes, .leaked_allocations = leak->allocations };
		uint32_t process = side->profile->catalog.threads.items[leak->thread].process;
		bool is_excess = side->excess && side->excess[leak - ledger->leaks.items];

		if (is_excess)
			costs_add(vec_item_for(&excesses, row_of_stack, leak->stack, (struct costs){ 0 }), &costs, 1);
		if ((side->blocks[leak->stack].use != USE_NONE && !is_excess) ||
		    pattern_rule_of(report, report_stack(side, leak->stack))) {
			costs_add(&ledger->threads.items[leak->thread], &costs, -1);
			costs_add(&ledger->processes.items[process], &costs, -1);
		} else {
			ledger->leaks.items[kept++] = *leak;
		}
	}
	ledger->leaks.count = kept;
	return excesses.items;
}

static void hide_from_row(struct matcher *matcher, const struct side *side, size_t index, struct suppression_use rule,
                          struct costs hidden)
{
	struct ledger *ledger = &side->profile->ledgers[side->id];
	struct costs *costs = &ledger->stacks.items[index].costs;

	if (!has_leak(&hidden))
		return;
	if (index < ledger->stack_variances.count) {
		double *variance = &ledger->stack_variances.items[index].metric[METRIC_LEAKED];
		double share = costs->leaked_bytes > 0 ? (double)hidden.leaked_bytes / (double)costs->leaked_bytes : 1;

		ledger->variances.metric[METRIC_LEAKED] -= *variance * share;
		*variance -= *variance * share;
	}
	costs_add(costs, &hidden, -1);
	costs_add(&ledger->totals, &hidden, -1);
	if (side->id == matcher->report->options.ledger)
		count_use(matcher, rule, &hidden, side->stacks ? -1 : 1);
}

/* A stack may be within a runtime's limit in one process and beyond it in another. Patterns get what is left. */
static void suppress_in(struct matcher *matcher, struct profile *profile, enum ledger_id id, const uint32_t *stacks)
{
	const struct report *report = matcher->report;
	struct ledger *ledger = &profile->ledgers[id];
	struct side side = { profile, id, stacks, xcalloc(profile->catalog.stacks.count, sizeof(*side.blocks)), NULL };
	bool builtin =
		id == LEDGER_HEAP && !report->options.no_builtin_suppressions && report->internals->any_from_xtrack;
	AUTO_IDMAP excess_of_stack = { 0 };

	if (builtin) {
		runtime_blocks_find(report, ledger, stacks, side.blocks);
		side.excess = runtime_excess_find(profile, side.blocks);
	}

	AUTO_FREE struct costs *excesses = hide_from_owners(report, &side, &excess_of_stack);

	for (size_t i = 0; i < ledger->stacks.count; i++) {
		const struct stack_costs *row = &ledger->stacks.items[i];

		if (!has_leak(&row->costs))
			continue;

		const struct suppression_rule *rule = pattern_rule_of(report, report_stack(&side, row->stack));
		enum runtime_use use = side.blocks[row->stack].use;
		const char *label = use_terms[use].label;
		struct costs one_off = leaked_part(&row->costs);
		uint32_t excess = idmap_get(&excess_of_stack, row->stack);

		if (excess && excesses)
			costs_add(&one_off, &excesses[excess - 1], -1);
		if (label)
			hide_from_row(matcher, &side, i,
			              (struct suppression_use){ .pattern = label, .origin = BUILTIN_ORIGIN }, one_off);
		if (rule)
			hide_from_row(matcher, &side, i,
			              (struct suppression_use){ .pattern = rule->pattern, .origin = rule->origin },
			              leaked_part(&row->costs));
		if (label && !stacks)
			matcher->excess_bytes[use] = wrapping_sum(matcher->excess_bytes[use], row->costs.leaked_bytes);
		if (builtin && !label && !rule)
			matcher->lacks_names |= runtime_block_lacks_names(report, report_stack(&side, row->stack));
	}
	free(side.excess);
	free(side.blocks);
}

/* heaptrack's files keep heaptrack's rules, so that an old trace shows the leaks that it always did. */
static void add_heaptrack_rules(struct report *report)
{
	static const char *const patterns[] = { "__nss_module_allocate", "__gconv_read_conf", "__new_exitfn",
		                                "tzset_internal",        "dl_open_worker",    "g_main_context_new",
		                                "g_thread_self" };

	for (size_t i = 0; i < LENGTH(patterns); i++)
		vec_push(&report->internals->rules, (struct suppression_rule){ xstrdup(patterns[i]), BUILTIN_ORIGIN });
}

static void add_embedded_rules(struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	AUTO_IDMAP seen = { 0 };
	struct xt_error err;

	vec_for(name, &catalog->suppressions) {
		const char *text = catalog_text(catalog, *name);

		if (idmap_get(&seen, *name))
			continue;
		idmap_put(&seen, *name, 1);
		if (!suppression_rules_parse(&report->internals->rules, "embedded", text, strlen(text), &err))
			finding_add(report, FOUND_BAD_SUPPRESSION,
			            "A line of __lsan_default_suppressions() is ignored (%s).", err.text);
	}
}

static void add_findings(const struct matcher *matcher)
{
	if (matcher->lacks_names)
		finding_add(matcher->report, FOUND_UNKNOWN_RUNTIME,
		            "The trace has no names, and its runtime libraries are not found by build-id, so their "
		            "own blocks count as leaks. --symbolize adds the names.");
	for (int use = 0; use < USE_COUNT; use++)
		if (matcher->excess_bytes[use] > matcher->report->ledger->totals.leaked_bytes / NOTABLE_EXCESS_SHARE &&
		    use_advice[use])
			finding_add(matcher->report, FOUND_RUNTIME_LEAK, "%s That accounts for %s of the leaks.",
			            use_advice[use], format_bytes(matcher->excess_bytes[use]).text);
}

static int compare_uses(const void *first, const void *second)
{
	const struct suppression_use *a = first, *b = second;

	return COMPARE(b->bytes, a->bytes) ?: strcmp(a->pattern, b->pattern);
}

void suppressions_apply(struct report *report, const uint32_t *baseline_stacks)
{
	struct matcher matcher = { .report = report };

	if (!report->options.no_embedded_suppressions)
		add_embedded_rules(report);
	if (!report->options.no_builtin_suppressions && !report->internals->any_from_xtrack)
		add_heaptrack_rules(report);
	if (report->internals->rules.count > 0)
		judge_stacks(&matcher, baseline_stacks);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
		suppress_in(&matcher, &report->profile, ledger, NULL);
		if (report->is_diff)
			suppress_in(&matcher, &report->baseline, ledger, baseline_stacks);
	}
	if (report->options.ledger == LEDGER_HEAP)
		add_findings(&matcher);
	vec_sort(&report->suppressions, compare_uses);
	vec_for(use, &report->suppressions)
		report->suppressed_bytes = wrapping_sum(report->suppressed_bytes, use->bytes);
	idmap_destroy(&matcher.use_by_pattern);
}
