/* Takes suppressed leaks out of the ledgers, and keeps count of what each rule hid. */
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/pattern_set.h"

/* A verdict is a rule's index plus 1, or one of these. */
#define NO_RULE 0
#define UNDECIDED UINT32_MAX

#define BUILTIN_ORIGIN "built-in"

struct matcher {
	struct report *report;
	struct pattern_set patterns;
	uint32_t *name_verdicts, *frame_verdicts;
	struct idmap use_by_pattern; /* from its address to an index in report.suppressions, plus 1 */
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

static void mark_leaking(uint32_t *verdicts, const struct profile *profile, const uint32_t *stacks)
{
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		vec_for(row, &profile->ledgers[ledger].stacks)
			if (row->costs.leaked_bytes || row->costs.leaked_allocations)
				verdicts[stacks ? stacks[row->stack] : row->stack] = UNDECIDED;
}

/* Judges the leaking stacks and their callers. The outermost frame that matches gets the credit. */
static void judge_stacks(struct matcher *matcher, const uint32_t *baseline_stacks)
{
	struct report *report = matcher->report;
	const struct catalog *catalog = &report->profile.catalog;
	const struct stack_node *nodes = catalog->stacks.items;
	uint32_t *verdicts = report->internals->rule_of_stack = xcalloc(catalog->stacks.count, sizeof(*verdicts));
	word_list patterns = { 0 };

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
	vec_free(&patterns);
	free(matcher->name_verdicts);
	free(matcher->frame_verdicts);
}

/* The pattern is NULL if nothing suppresses the stack. */
static struct suppression_use rule_of(const struct report *report, enum ledger_id ledger, uint32_t stack)
{
	const struct report_internals *internals = report->internals;
	bool builtin = ledger == LEDGER_HEAP && !report->options.no_builtin_suppressions && internals->any_from_xtrack;
	const char *purpose = builtin ? runtime_block_purpose(report, stack) : NULL;

	if (purpose || !internals->rule_of_stack || internals->rule_of_stack[stack] == NO_RULE)
		return (struct suppression_use){ .pattern = purpose, .origin = BUILTIN_ORIGIN };

	const struct suppression_rule *rule = &internals->rules.items[internals->rule_of_stack[stack] - 1];

	return (struct suppression_use){ .pattern = rule->pattern, .origin = rule->origin };
}

static void count_use(struct matcher *matcher, struct suppression_use rule, const struct costs *hidden, int sign)
{
	struct report *report = matcher->report;
	uint64_t key = hash_bytes((uintptr_t)rule.origin, rule.pattern, strlen(rule.pattern));

	if (!idmap_get(&matcher->use_by_pattern, key)) {
		vec_push(&report->suppressions, rule);
		idmap_put(&matcher->use_by_pattern, key, report->suppressions.count);
	}

	struct suppression_use *use = &report->suppressions.items[idmap_get(&matcher->use_by_pattern, key) - 1];
	struct costs sum = { .leaked_bytes = use->bytes, .leaked_allocations = use->allocations };

	costs_add(&sum, hidden, sign);
	use->stacks += sign;
	use->bytes = sum.leaked_bytes;
	use->allocations = sum.leaked_allocations;
}

static void correct_owners(struct ledger *ledger, const struct catalog *catalog, const bool *suppressed)
{
	size_t kept = 0;

	vec_for(leak, &ledger->leaks) {
		struct costs hidden = { .leaked_bytes = leak->bytes, .leaked_allocations = leak->allocations };

		if (!suppressed[leak->stack]) {
			ledger->leaks.items[kept++] = *leak;
			continue;
		}
		costs_add(&ledger->threads.items[leak->thread], &hidden, -1);
		costs_add(&ledger->processes.items[catalog->threads.items[leak->thread].process], &hidden, -1);
	}
	ledger->leaks.count = kept;
}

static void suppress_in(struct matcher *matcher, struct profile *profile, enum ledger_id id, const uint32_t *stacks)
{
	struct ledger *ledger = &profile->ledgers[id];
	bool *suppressed = xcalloc(profile->catalog.stacks.count, sizeof(*suppressed));

	for (size_t i = 0; i < ledger->stacks.count; i++) {
		struct stack_costs *row = &ledger->stacks.items[i];
		struct costs hidden = { .leaked_bytes = row->costs.leaked_bytes,
			                .leaked_allocations = row->costs.leaked_allocations };

		if (hidden.leaked_bytes == 0 && hidden.leaked_allocations == 0)
			continue;

		struct suppression_use rule = rule_of(matcher->report, id, stacks ? stacks[row->stack] : row->stack);

		if (!rule.pattern)
			continue;
		suppressed[row->stack] = true;
		costs_add(&row->costs, &hidden, -1);
		costs_add(&ledger->totals, &hidden, -1);
		if (i < ledger->stack_variances.count) {
			ledger->variances.metric[METRIC_LEAKED] -=
				ledger->stack_variances.items[i].metric[METRIC_LEAKED];
			ledger->stack_variances.items[i].metric[METRIC_LEAKED] = 0;
		}
		if (id == matcher->report->options.ledger)
			count_use(matcher, rule, &hidden, stacks ? -1 : 1);
	}
	correct_owners(ledger, &profile->catalog, suppressed);
	free(suppressed);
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
	struct idmap seen = { 0 };
	struct xt_error err;

	vec_for(name, &catalog->suppressions) {
		const char *text = catalog_text(catalog, *name);

		if (idmap_get(&seen, *name))
			continue;
		idmap_put(&seen, *name, 1);
		if (!suppression_rules_parse(&report->internals->rules, "embedded", text, strlen(text), &err))
			finding_add(report, FINDING_WARNING, "A line of __lsan_default_suppressions() is ignored (%s).",
			            err.text);
	}
	idmap_destroy(&seen);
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
	vec_sort(&report->suppressions, compare_uses);
	vec_for(use, &report->suppressions)
		report->suppressed_bytes = wrapping_sum(report->suppressed_bytes, use->bytes);
	idmap_destroy(&matcher.use_by_pattern);
}
