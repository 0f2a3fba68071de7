/* Groups rows under their sites, and ranks both. */
#include <math.h>
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/top.h"

enum { NOTABLE_PERCENT = 1, NOISE_PERCENT_OF_SITE = 5 };

/* A line of source is one site, however many copies of it the compiler made and wherever they were linked. */
static uint64_t site_key(const struct report *report, const struct display_frame *where, uint32_t symbol)
{
	const struct catalog *catalog = &report->profile.catalog;
	const struct frame *frame = &catalog->frames.items[where->frame];

	if (report->internals->by_function)
		return matching_key(report, where->frame, symbol);
	if (where->nameless)
		return function_key(catalog, where->frame, symbol);
	if (where->line == 0)
		return hash_word(hash_word(1, where->function_id), catalog->modules.items[frame->module].path);

	uint64_t key = hash_word(0, derived_name(report, where->function_id, FORM_MATCHED));

	return hash_word(hash_word(key, catalog->symbols.items[frame->first_symbol + symbol].file), where->line);
}

static COLD uint32_t find_or_add_site(const struct report *report, uint32_t stack)
{
	struct report_internals *internals = report->internals;
	struct frame_walk walk = walk_from_site(report, stack);
	struct display_frame where = walk_position(&walk);
	uint64_t key = site_key(report, &where, walk.symbol);
	uint32_t number = idmap_get(&internals->site_by_key, key);

	if (number)
		return number;

	struct site *site = report_table(report, 1, sizeof(*site));

	*site = (struct site){ .id = internals->all_sites.count, .where = where };
	if (!where.is_user)
		site->runtime_use = use_terms[runtime_use_at(report, stack)].label;
	vec_push(&internals->all_sites, site);
	idmap_put(&internals->site_by_key, key, site->id + 1);
	return site->id + 1;
}

static struct site *site_of(const struct report *report, uint32_t stack)
{
	uint32_t anchor = anchor_of(report, stack), uncached = 0;
	uint32_t frame = report->profile.catalog.stacks.items[anchor].frame;
	uint32_t *number = anchor ? &report->internals->site_of_frame[frame] : &uncached;

	if (*number == 0)
		*number = find_or_add_site(report, stack);
	return report->internals->all_sites.items[*number - 1];
}

const struct site *report_site_of(const struct report *report, uint32_t stack)
{
	return site_of(report, stack);
}

static void list_rows_by_site(struct report *report)
{
	uint32_t *next = report->internals->site_rows = report_table(report, report->row_count, sizeof(*next));

	vec_for(site, &report->sites) {
		(*site)->rows = next;
		next += (*site)->row_count;
		(*site)->row_count = 0;
	}
	for (uint32_t row = 0; row < report->row_count; row++) {
		struct site *site = site_of(report, report->rows[row].stack);

		report->internals->site_rows[site->rows - report->internals->site_rows + site->row_count++] = row;
	}
}

/* Nameless code of different builds is one site, which an offset would misdescribe. */
static void name_after_module(const struct report *report, struct display_frame *where)
{
	AUTO_FREE char *name =
		xasprintf("[unnamed code in %s]", *where->module ? basename(where->module) : "no module");

	where->function_id = names_intern(report->internals->names, name);
	where->function = names_text(report->internals->names, where->function_id);
}

/* Across builds a site is a whole function. It points at the line that changed most, in the newer build if it can. */
static void settle_matched_site(const struct report *report, struct site *site)
{
	const uint8_t *row_sides = report->internals->row_sides;
	unsigned sides = 0;
	double most = -1;

	for (uint32_t i = 0; i < site->row_count; i++)
		sides |= row_sides[site->rows[i]];
	for (uint32_t i = 0; i < site->row_count; i++) {
		const struct stack_costs *row = &report->rows[site->rows[i]];
		double change = fabs((double)row->costs.allocations) + fabs((double)row->costs.allocated_bytes) +
		                fabs((double)row->costs.leaked_bytes);

		if (change > most && (row_sides[site->rows[i]] & SIDE_AFTER) == (sides & SIDE_AFTER)) {
			struct frame_walk walk = walk_from_site(report, row->stack);

			most = change;
			site->where = walk_position(&walk);
		}
	}
	if (site->where.nameless && site->where.frame != 0 && !matches_by_offset(report, site->where.frame))
		name_after_module(report, &site->where);
	if (report->is_diff && sides != (SIDE_AFTER | SIDE_BEFORE))
		site->change = sides == SIDE_AFTER ? SITE_NEW : SITE_VANISHED;
}

void sites_build(struct report *report)
{
	struct report_internals *internals = report->internals;

	internals->site_of_frame =
		report_table(report, report->profile.catalog.frames.count, sizeof(*internals->site_of_frame));
	for (size_t row = 0; row < report->row_count; row++) {
		struct site *site = site_of(report, report->rows[row].stack);

		site->row_count++;
		costs_add(&site->costs, &report->rows[row].costs, 1);
		if (report->rows_before)
			costs_add(&site->before, &report->rows_before[row], 1);
		if (report->row_variances)
			variances_add(&site->variances, &report->row_variances[row]);
	}
	vec_for(site, &internals->all_sites)
		vec_push(&report->sites, *site);
	list_rows_by_site(report);
	for (size_t i = 0; internals->by_function && i < report->sites.count; i++)
		settle_matched_site(report, report->sites.items[i]);
}

ranking report_top_sites(const struct report *report, enum metric metric, size_t limit)
{
	struct top top = { .limit = limit };

	vec_for(site, &report->sites)
		top_offer(&top, (*site)->id, (*site)->costs.metric[metric], (*site)->costs.allocated_bytes);
	return top_finish(&top);
}

/* A change is noise if it is small beside both the site's own cost and the total. */
static bool is_noise(const struct report *report, const struct site *site, enum metric metric)
{
	double change = fabs((double)site->costs.metric[metric]);

	return report->is_diff && change * 100 < (double)site->before.metric[metric] * NOISE_PERCENT_OF_SITE &&
	       change * 100 < (double)report->totals_before.metric[metric] * NOTABLE_PERCENT / 10;
}

ranking report_notable_sites(const struct report *report, enum metric metric, size_t limit)
{
	struct top top = { .limit = limit };
	double sum = 0;

	vec_for(site, &report->sites)
		sum += fabs((double)(*site)->costs.metric[metric]);
	vec_for(site, &report->sites)
		if (fabs((double)(*site)->costs.metric[metric]) * 100 >= sum * NOTABLE_PERCENT &&
		    !is_noise(report, *site, metric))
			top_offer(&top, (*site)->id, (*site)->costs.metric[metric], (*site)->costs.allocated_bytes);
	return top_finish(&top);
}

bool report_differs(const struct report *report)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		AUTO_FREE ranking notable = report_notable_sites(report, metric, 1);

		if (notable.count > 0 || fabs((double)report->totals.metric[metric]) * 100 >
		                                 (double)report->totals_before.metric[metric] * NOTABLE_PERCENT)
			return true;
	}
	return false;
}

ranking report_top_rows(const struct report *report, const struct site *site, enum metric metric, size_t limit)
{
	struct top top = { .limit = limit };

	for (size_t i = 0, count = site ? site->row_count : report->row_count; i < count; i++) {
		uint32_t row = site ? site->rows[i] : i;

		top_offer(&top, row, report->rows[row].costs.metric[metric], report->rows[row].costs.allocated_bytes);
	}
	return top_finish(&top);
}
