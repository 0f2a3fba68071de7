#include "analyzer/model/report.h"

#include <math.h>

#include "analyzer/model/internals.h"
#include "analyzer/read/follower.h"
#include "analyzer/read/heaptrack/short_names.h"
#include "analyzer/read/run_files.h"

/* Standard deviations that hold REPORT_CONFIDENCE_PERCENT of a normal distribution. */
static const double CONFIDENCE_DEVIATIONS = 1.96;

/* So many sampling intervals of bytes all go unsampled with the chance that the confidence leaves: e^-3 is 5%. */
static const double UNSEEN_INTERVALS = 3;

const char *const site_change_names[] = { [SITE_KEPT] = "kept", [SITE_NEW] = "new", [SITE_VANISHED] = "vanished" };

const char *report_why_unknown(const struct report *report, enum metric metric)
{
	if (report->sampled && !metrics[metric].known_when_sampled)
		return "unknown in a sampled trace";
	return metric == METRIC_LOST ? report->internals->why_lost_is_unknown : NULL;
}

int64_t report_error(double variance)
{
	return variance > 0 ? (int64_t)fmin(round(CONFIDENCE_DEVIATIONS * sqrt(variance)), (double)(INT64_MAX / 2)) : 0;
}

void *report_table(const struct report *report, size_t count, size_t item_size)
{
	return vec_push(&report->internals->tables, xcalloc(count, item_size));
}

const char *report_keep(const struct report *report, char *text)
{
	name_id id = names_intern(&report->internals->sentences, text);

	free(text);
	return names_text(&report->internals->sentences, id);
}

/* Suppression files come first: a typing error should not cost the wait for a long trace. */
static bool begin(struct report *report, const struct report_options *options, struct xt_error *err)
{
	*report = (struct report){ .options = *options, .internals = xcalloc(1, sizeof(*report->internals)) };
	report->internals->names = &report->profile.catalog.names;
	report->ledger = &report->profile.ledgers[options->ledger];
	vec_for(path, &options->suppression_files)
		if (!suppression_rules_read(&report->internals->rules, *path, err))
			return false;
	return true;
}

/* The tables that run beside the catalog's are complete from here on. */
static void admit(struct report *report, struct profile *profile)
{
	report->internals->any_from_xtrack |= !profile->from_heaptrack;
	runtime_names_note_trace(&report->internals->runtime.names, profile);
	while (profile->selected_processes.count < profile->catalog.processes.count)
		vec_push(&profile->selected_processes, true);
	for (struct ledger *ledger = profile->ledgers; ledger < profile->ledgers + LEDGER_COUNT; ledger++) {
		vec_extend(&ledger->processes, profile->catalog.processes.count);
		vec_extend(&ledger->threads, profile->catalog.threads.count);
	}
}

/* One trace may know what another does not, and a part of a figure would pass for the whole. */
static void forget_unknown_metrics(const struct report *report, struct ledger *ledger)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (report_knows(report, metric))
			continue;
		ledger->totals.metric[metric] = 0;
		vec_for(row, &ledger->stacks)
			row->costs.metric[metric] = 0;
	}
	if (report->sampled)
		vec_extend(&ledger->stack_variances, ledger->stacks.count);
}

static double variance_or_bound(int64_t total, double variance, uint64_t sample_bytes)
{
	if (total != 0 && report_error(variance) > 0)
		return variance;
	return pow(UNSEEN_INTERVALS * (double)sample_bytes / CONFIDENCE_DEVIATIONS, 2);
}

/*
 * A variance comes from the samples, so a total that has none would pass for exact. Its error is what may have gone
 * unseen. That also bounds a count, since each block is sampled as at least one byte.
 */
static void bound_unseen_totals(struct profile *profile)
{
	struct ledger *heap = &profile->ledgers[LEDGER_HEAP];
	struct variances *variances = &heap->variances;
	uint64_t sample_bytes = profile->catalog.sample_bytes;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metrics[metric].known_when_sampled)
			variances->metric[metric] =
				variance_or_bound(heap->totals.metric[metric], variances->metric[metric], sample_bytes);
	variances->allocated_bytes =
		variance_or_bound(heap->totals.allocated_bytes, variances->allocated_bytes, sample_bytes);
}

static void take_totals(struct report *report)
{
	const struct ledger *before = &report->baseline.ledgers[report->options.ledger];

	report->totals = report->ledger->totals;
	report->totals_before = before->totals;
	costs_add(&report->totals, &before->totals, -1);
	report->variances = report->ledger->variances;
	variances_add(&report->variances, &before->variances);
	report->peak_rss_bytes = (int64_t)(report->profile.peak_rss_bytes - report->baseline.peak_rss_bytes);
	report->peak_pss_bytes = (int64_t)(report->profile.peak_pss_bytes - report->baseline.peak_pss_bytes);
	report->knows_pss = report->profile.peak_pss_bytes && (!report->is_diff || report->baseline.peak_pss_bytes);
	report->complete =
		catalog_is_complete(&report->profile.catalog) && catalog_is_complete(&report->baseline.catalog);
}

static void compute(struct report *report, bool may_read_modules)
{
	if (report->is_diff)
		short_names_complete(&report->profile, &report->baseline);

	AUTO_FREE uint32_t *baseline_frames = NULL;
	AUTO_FREE uint32_t *baseline_stacks =
		report->is_diff ? merge_stacks(report, &report->baseline.catalog, &baseline_frames) : NULL;

	report->internals->by_function |= report->is_diff;
	if (report->options.ledger == LEDGER_HEAP)
		report->sample_bytes = MAX(report->profile.catalog.sample_bytes, report->baseline.catalog.sample_bytes);
	report->sampled = report->sample_bytes > 0;
	forget_unknown_metrics(report, &report->profile.ledgers[report->options.ledger]);
	forget_unknown_metrics(report, &report->baseline.ledgers[report->options.ledger]);
	frames_classify(report, baseline_stacks);
	if (may_read_modules && report->internals->any_from_xtrack && !report->options.no_builtin_suppressions)
		runtime_names_look_up(&report->internals->runtime.names, &report->profile.catalog);
	runtime_blocks_prepare(report);
	suppressions_apply(report, baseline_stacks);
	lost_measure(report);
	bound_unseen_totals(&report->profile);
	bound_unseen_totals(&report->baseline);
	take_totals(report);
	rows_build(report, baseline_stacks);
	sites_build(report);
	growth_measure(report);
	holders_find(report);
	findings_collect(report);
}

static bool load(struct report *report, struct profile *profile, const word_list *run,
                 const struct load_request *request, struct xt_error *err)
{
	struct follower *follower = profile == &report->profile ? report->options.follower : NULL;
	const char *path = run->items[0];

	if (!(follower ? follower_load(follower, profile, err) : profile_load_run(profile, run, request, err)))
		return false;
	if (profile->from_heaptrack && report->options.ledger == LEDGER_MAPPED)
		return failure(err,
		               "%s: heaptrack does not record mappings, so --ledger mapped needs a trace of xtrack",
		               path);
	admit(report, profile);
	return true;
}

bool report_load(struct report *report, const struct report_options *options, struct xt_error *err)
{
	__attribute__((cleanup(run_list_destroy))) run_list runs = { 0 };
	word_list baseline = { (const char **)&options->baseline, 1, 1 };
	struct load_request request = options->request;

	request.ledger = options->ledger;
	if (!begin(report, options, err) || !runs_among(&options->traces, &runs, err) ||
	    !load(report, &report->profile, &runs.items[0], &request, err))
		return false;
	report->run_count = runs.count;
	if (options->baseline_at.set && !options->baseline && runs.count > 1)
		return failure(err, "--baseline-at needs a single trace, or -d BASELINE");
	for (size_t i = 1; i < runs.count; i++) {
		struct profile more;
		bool loaded = load(report, &more, &runs.items[i], &request, err);

		if (loaded)
			merge_profile(report, &more);
		profile_destroy(&more);
		if (!loaded)
			return false;
	}
	report->is_diff = options->baseline || options->baseline_at.set;
	request.observe = NULL;
	request.at = options->baseline_at.set ? options->baseline_at : request.at;
	if (report->is_diff &&
	    !load(report, &report->baseline, options->baseline ? &baseline : &runs.items[0], &request, err))
		return false;
	compute(report, true);
	return true;
}

static void take_over(struct report *report, struct profile *to, struct profile *from)
{
	*to = *from;
	*from = (struct profile){ 0 };
	admit(report, to);
}

bool report_build(struct report *report, const struct report_options *options, struct profile *profile,
                  struct profile *baseline, struct xt_error *err)
{
	bool begun = begin(report, options, err);

	take_over(report, &report->profile, profile);
	if (baseline)
		take_over(report, &report->baseline, baseline);
	report->is_diff = baseline;
	if (begun)
		compute(report, false);
	return begun;
}

void report_destroy(struct report *report)
{
	struct report_internals *internals = report->internals;

	if (internals) {
		vec_for(table, &internals->tables)
			free(*table);
		vec_free(&internals->tables);
		for (int form = 0; form < FORM_COUNT; form++)
			idmap_destroy(&internals->derived_names[form]);
		idmap_destroy(&internals->twins_of_function);
		vec_for(twins, &internals->twins)
			vec_free(twins);
		vec_free(&internals->twins);
		idmap_destroy(&internals->heaviest_rows);
		idmap_destroy(&internals->holder_of_site);
		vec_free(&internals->holders);
		idmap_destroy(&internals->site_by_key);
		vec_free(&internals->all_sites);
		suppression_rules_destroy(&internals->rules);
		runtime_knowledge_destroy(&internals->runtime);
		names_destroy(&internals->sentences);
		vec_free(&internals->module_traces);
		vec_free(&internals->rows);
		vec_free(&internals->rows_before);
		vec_free(&internals->row_variances);
		free(internals->row_sides);
		free(internals->path_keys);
		free(internals);
	}
	vec_free(&report->sites);
	vec_free(&report->growing);
	vec_free(&report->wrappers);
	vec_free(&report->findings);
	vec_free(&report->untraced);
	vec_free(&report->suppressions);
	profile_destroy(&report->profile);
	profile_destroy(&report->baseline);
	*report = (struct report){ 0 };
}
