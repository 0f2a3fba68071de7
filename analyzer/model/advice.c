/* Findings about buffers that are grown step by step, and about memory that is allocated and never written. */
#include <math.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/top.h"

enum {
	MAX_FINDINGS = 3,

	REGROWTH_MIN_STEPS = 1000,
	REGROWTH_MIN_STEPS_EACH = 3,
	REGROWTH_MIN_PERCENT = 2,  /* of all allocations */
	REGROWTH_FIT_PERCENT = 90, /* of the buffers, which the suggested size holds */
	MAX_LIBRARY_DEPTH = 4,     /* deeper in a library, a buffer is not the caller's to reserve */

	UNTOUCHED_MIN_BYTES = 16000000,
	UNTOUCHED_MIN_PERCENT = 50,         /* of what the site holds */
	UNTOUCHED_MIN_PERCENT_OF_PEAK = 20, /* of its process's */
};

struct regrowth {
	const struct site *site;
	double steps;
	double ended[HISTOGRAM_BUCKETS]; /* buffers whose last size is in that bucket */
	uint64_t largest_bytes[HISTOGRAM_BUCKETS];
};

static bool is_the_sites_buffer(const struct report *report, uint32_t stack)
{
	struct frame_walk walk = report_walk(report, stack);
	struct display_frame frame;
	size_t depth = 0;

	while (depth <= MAX_LIBRARY_DEPTH && frame_walk_next(&walk, &frame)) {
		if (frame.is_own)
			return true;
		depth += frame.is_user;
	}
	return false;
}

static void advise_reserving(struct report *report, const struct regrowth *regrowth)
{
	double buffers = 0, fitting = 0;
	uint64_t size = 0;

	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		buffers += fmax(regrowth->ended[bucket], 0);
	for (int bucket = 0;
	     bucket < HISTOGRAM_BUCKETS && (fitting * 100 < buffers * REGROWTH_FIT_PERCENT || buffers == 0); bucket++) {
		fitting += fmax(regrowth->ended[bucket], 0);
		size = MAX(size, regrowth->largest_bytes[bucket]);
	}
	buffers = fmax(fmax(buffers, (double)regrowth->site->costs.allocations - regrowth->steps), 1);
	if (regrowth->steps < buffers * REGROWTH_MIN_STEPS_EACH)
		return;
	finding_add_ranked(
		report, FOUND_REGROWTH, regrowth->site, (int64_t)regrowth->steps,
		"%s grows %s buffer%s in about %.0f steps%s. Reserve %s bytes at first, to save up to %s calls "
		"(%.0f%% of all).",
		report_site_words(report, regrowth->site), format_count((int64_t)buffers).text, buffers > 1 ? "s" : "",
		regrowth->steps / buffers, buffers > 1 ? " each" : "", format_count((int64_t)size).text,
		format_count((int64_t)regrowth->steps).text,
		100 * regrowth->steps / (double)report->totals.allocations);
}

static void find_regrowth(struct report *report)
{
	AUTO_FREE VEC(struct regrowth) sites = { 0 };
	AUTO_IDMAP by_site = { 0 };
	double least_steps = fmax(REGROWTH_MIN_STEPS, (double)report->totals.allocations * REGROWTH_MIN_PERCENT / 100);
	struct top top = { .limit = MAX_FINDINGS };

	vec_for(seen, &report->profile.catalog.observations) {
		if (seen->kind != OBSERVED_REGROWTH || !is_the_sites_buffer(report, seen->stack))
			continue;

		const struct site *site = report_site_of(report, seen->stack);
		struct regrowth *sum = vec_item_for(&sites, &by_site, site->id, (struct regrowth){ .site = site });
		unsigned bucket = histogram_bucket(seen->regrowth.largest_bytes);

		sum->steps = fmin(sum->steps + (double)seen->regrowth.grown, (double)site->costs.allocations);
		sum->ended[bucket] += (double)seen->regrowth.grown - (double)seen->regrowth.outgrown;
		sum->largest_bytes[bucket] = MAX(sum->largest_bytes[bucket], seen->regrowth.largest_bytes);
	}
	vec_for(site, &sites)
		if (site->steps >= least_steps)
			top_offer(&top, site - sites.items, (int64_t)site->steps, 0);

	AUTO_FREE ranking best = top_finish(&top);

	for (size_t i = 0; sites.items && i < best.count; i++)
		advise_reserving(report, &sites.items[best.items[i]]);
}

/* One site in one process. */
struct holding {
	const struct site *site;
	enum process_id process;
	double held_bytes, untouched_bytes, blocks, rss_bytes;
};

static bool is_mostly_untouched(const struct report *report, const struct holding *holding)
{
	double peak_bytes = (double)report->ledger->processes.items[holding->process].peak_bytes;
	double later_rss = (double)report->profile.catalog.processes.items[holding->process].peak_rss_bytes;

	/* If the RSS rose that much further, the blocks may have been written after the last look. */
	return holding->untouched_bytes >= UNTOUCHED_MIN_BYTES &&
	       holding->untouched_bytes * 100 >= holding->held_bytes * UNTOUCHED_MIN_PERCENT &&
	       holding->untouched_bytes * 100 >= peak_bytes * UNTOUCHED_MIN_PERCENT_OF_PEAK &&
	       later_rss < holding->rss_bytes + holding->untouched_bytes / 2;
}

static void find_untouched(struct report *report)
{
	AUTO_FREE VEC(struct holding) holdings = { 0 };
	AUTO_IDMAP by_key = { 0 }, mentioned = { 0 };
	struct top top = { .limit = SIZE_MAX };

	vec_for(seen, &report->profile.catalog.observations) {
		if (seen->kind != OBSERVED_UNTOUCHED)
			continue;

		const struct site *site = report_site_of(report, seen->stack);
		struct holding *sum = vec_item_for(&holdings, &by_key, (uint64_t)seen->process << 32 | site->id,
		                                   (struct holding){ site, .process = seen->process });

		sum->held_bytes = fmin(sum->held_bytes + (double)seen->untouched.held_bytes, (double)(INT64_MAX / 2));
		sum->untouched_bytes =
			fmin(sum->untouched_bytes + (double)seen->untouched.untouched_bytes, sum->held_bytes);
		sum->blocks = fmin(sum->blocks + (double)seen->untouched.blocks, sum->held_bytes);
		sum->rss_bytes = fmax(sum->rss_bytes, (double)seen->untouched.rss_bytes);
	}
	vec_for(holding, &holdings)
		if (is_mostly_untouched(report, holding))
			top_offer(&top, holding - holdings.items, (int64_t)holding->untouched_bytes, 0);

	AUTO_FREE ranking best = top_finish(&top);

	for (size_t i = 0; holdings.items && i < best.count && mentioned.count < MAX_FINDINGS; i++) {
		const struct holding *holding = &holdings.items[best.items[i]];

		if (idmap_get(&mentioned, holding->site->id))
			continue;
		idmap_put(&mentioned, holding->site->id, 1);
		finding_add_at(
			report, FOUND_UNTOUCHED, holding->site,
			"%s holds %s in %s block%s, of which only %s is resident: the rest is untouched. It takes "
			"no RAM, but counts in the peak and against address limits. Ask for less.",
			report_site_words(report, holding->site), format_bytes((int64_t)holding->held_bytes).text,
			format_count((int64_t)holding->blocks).text, holding->blocks > 1 ? "s" : "",
			format_bytes((int64_t)(holding->held_bytes - holding->untouched_bytes)).text);
	}
}

void advice_add_findings(struct report *report)
{
	find_regrowth(report);
	find_untouched(report);
}
