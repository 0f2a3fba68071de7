#include "analyzer/cli/report_flags.h"

#include <string.h>

static bool parse_ledger(const char *text, void *field)
{
	bool mapped = strcmp(text, "mapped") == 0;

	*(enum ledger_id *)field = mapped ? LEDGER_MAPPED : LEDGER_HEAP;
	return mapped || strcmp(text, "heap") == 0;
}

static bool parse_baseline(const char *text, void *field)
{
	const char **baseline = field;
	bool is_first = !*baseline;

	*baseline = text;
	return is_first && *text;
}

static bool parse_time_bound(const char *text, void *field)
{
	struct time_bound *bound = field;

	*bound = (struct time_bound){ .set = true };
	if (!parse_duration(text, &bound->ms))
		bound->mark = text;
	return *text;
}

static bool parse_max_size(const char *text, void *field)
{
	struct filter *filter = field;

	filter->has_max_size = true;
	return parse_bytes(text, &filter->max_size);
}

static const struct flag_type ledger_type = { VALUE_REQUIRED, parse_ledger, "heap or mapped" };
static const struct flag_type baseline_type = { VALUE_REQUIRED, parse_baseline, "a single baseline" };
static const struct flag_type time_type = { VALUE_REQUIRED, parse_time_bound, "a time such as 30s, or a mark's name" };
static const struct flag_type moment_type = { VALUE_REQUIRED, parse_time_bound,
	                                      "a time such as 30s, a mark's name, or " AT_PEAK };
static const struct flag_type max_size_type = { VALUE_REQUIRED, parse_max_size, "a size such as 512, 64K or 1MiB" };

#define FIELD(name) offsetof(struct report_options, name)
#define FILTER(name) FIELD(request.filter.name)

static const struct flag flags[] = {
	{ "file", 'f', &flag_list, FIELD(traces), "TRACE", "a trace to read; several are added up" },
	{ "diff", 'd', &baseline_type, FIELD(baseline), "BASELINE", "show the traces minus this one" },
	{ "at", 0, &moment_type, FIELD(request.at), "TIME|MARK|peak", "as if the recording had ended then" },
	{ "baseline-at", 0, &moment_type, FIELD(baseline_at), "TIME|MARK", "subtract the same trace as it was then" },
	{ "ledger", 0, &ledger_type, FIELD(ledger), "heap|mapped", "malloc's blocks (default), or mmap and brk" },
	{ "process", 0, &flag_text, FILTER(process), "PID|NAME", "only blocks that this process allocated" },
	{ "thread", 0, &flag_text, FILTER(thread), "TID|NAME", "only blocks that this thread allocated" },
	{ "from", 0, &time_type, FILTER(from), "TIME|MARK", "only blocks allocated from then on" },
	{ "to", 0, &time_type, FILTER(to), "TIME|MARK", "only blocks allocated before then" },
	{ "min-size", 0, &flag_bytes, FILTER(min_size), "BYTES", "only blocks of at least this size" },
	{ "max-size", 0, &max_size_type, FIELD(request.filter), "BYTES", "only blocks of at most this size" },
	{ "filter-bt-function", 0, &flag_text, FILTER(function), "NAME",
	  "only stacks with a function that has this text" },
	{ "alloc-fn", 0, &flag_list, FIELD(alloc_functions), "PATTERN",
	  "look through this malloc wrapper (repeatable)" },
	{ "detect-wrappers", 0, &flag_negated, FIELD(no_wrapper_detection), "BOOL",
	  "look through other wrappers too (default 1)" },
	{ "own-code", 0, &flag_list, FIELD(own_code), "PATTERN", "your source paths or modules (repeatable)" },
	{ "suppressions", 0, &flag_list, FIELD(suppression_files), "FILE",
	  "hide leaks by leak:PATTERN lines (repeatable)" },
	{ "disable-builtin-suppressions", 0, &flag_switch, FIELD(no_builtin_suppressions), NULL,
	  "count the runtimes' own blocks as leaks" },
	{ "disable-embedded-suppressions", 0, &flag_switch, FIELD(no_embedded_suppressions), NULL,
	  "ignore __lsan_default_suppressions()" },
	{ "shorten-templates", 't', &flag_negated, FIELD(full_templates), "BOOL",
	  "empty each <...> in names (default 1)" },
};

struct flag_group report_flags(struct report_options *options)
{
	return (struct flag_group){ "What to read", flags, LENGTH(flags), options };
}

static bool is_time(const struct time_bound *bound)
{
	return bound->set && !bound->mark;
}

bool report_options_check(const struct report_options *options, struct xt_error *err)
{
	const struct filter *filter = &options->request.filter;

	if (options->traces.count == 0)
		return failure(err, "no trace was named");
	if (filter->has_max_size && filter->min_size > filter->max_size)
		return failure(err, "--min-size is larger than --max-size");
	if (is_time(&filter->from) && is_time(&filter->to) && filter->from.ms >= filter->to.ms)
		return failure(err, "--from is not before --to");
	vec_for(budget, &options->budgets)
		if (budget->kind != BUDGET_ABSOLUTE && !options->baseline && !options->baseline_at.set)
			return failure(err, "--budget %s limits an increase, so it needs -d BASELINE", budget->text);
	return true;
}

void report_options_destroy(struct report_options *options)
{
	vec_free(&options->traces);
	vec_free(&options->suppression_files);
	vec_free(&options->alloc_functions);
	vec_free(&options->own_code);
	vec_free(&options->budgets);
}

static bool parse_budget(const char *text, void *field)
{
	budget_list *budgets = field;
	struct budget budget;

	if (!budget_parse(text, &budget))
		return false;
	vec_push(budgets, budget);
	return true;
}

const struct flag_type flag_budget = { VALUE_REQUIRED, parse_budget,
	                               METRIC_NAMES
	                               " with a limit, such as leaked=0, peak=200M, peak=+5% or allocations=+1000" };
