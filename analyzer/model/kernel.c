#include "analyzer/model/kernel.h"

#include <inttypes.h>
#include <math.h>

#include "analyzer/model/internals.h"

/* Churn: memory goes back to the kernel this often, and is asked for again this many times over. */
enum { CHURN_MIN_CALLS = 100, CHURN_MIN_TURNOVER = 4 };

enum { NAMED_SITES = 2, FEW_SITES = 8 };
enum { MIN_TRIM_THRESHOLD = 64 << 20, MAX_MMAP_THRESHOLD = 32 << 20 };

static void add_traffic(struct kernel_figures *sum, const struct kernel_traffic *traffic)
{
	for (int call = 0; call < KERNEL_CALL_COUNT; call++) {
		sum->calls[call] = wrapping_sum(sum->calls[call], traffic->calls[call]);
		sum->bytes[call] = wrapping_sum(sum->bytes[call], traffic->bytes[call]);
	}
}

static double all_calls(const struct kernel_figures *figures)
{
	double calls = 0;

	for (int call = 0; call < KERNEL_CALL_COUNT; call++)
		calls += (double)figures->calls[call];
	return calls;
}

static int compare_sites(const void *first, const void *second)
{
	const struct kernel_site *a = first, *b = second;

	return COMPARE(all_calls(&b->figures), all_calls(&a->figures)) ?: COMPARE(a->site->id, b->site->id);
}

static const char *why_unknown(const struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	size_t with_glibc = 0;

	if (report->profile.kernel.count > 0)
		return NULL;
	if (report->profile.from_heaptrack)
		return "heaptrack does not record it";
	if (catalog->sample_bytes)
		return "a sampled trace does not record it";
	vec_for(process, &catalog->processes)
		with_glibc += !process->allocator;
	return with_glibc == 0 ? "the program does not use glibc's malloc" : NULL;
}

static const char *why_partial(const struct report *report)
{
	const struct filter *filter = &report->options.request.filter;

	if (report->profile.kernel.count == 0)
		return NULL;
	if (report->profile.from_heaptrack || report->profile.catalog.sample_bytes)
		return "sampled traces and heaptrack's do not record these calls, so only the other traces count";
	if (filter->min_size || filter->has_max_size)
		return "these calls are not recorded by block size, so blocks of all sizes count";
	return NULL;
}

/* Another allocator's calls to the kernel are not recorded, so its allocations say nothing about the share. */
static double glibc_allocations(const struct profile *profile)
{
	double allocations = 0;

	for (size_t id = 0; id < profile->catalog.processes.count; id++)
		if (!profile->catalog.processes.items[id].allocator)
			allocations += (double)profile->ledgers[LEDGER_HEAP].processes.items[id].allocations;
	return allocations;
}

static uint64_t power_of_two_above(double bytes)
{
	uint64_t power = 1;

	while ((double)power <= bytes && power < UINT64_C(1) << 62)
		power *= 2;
	return power;
}

static const struct site *busiest_site(const struct kernel_summary *summary, enum kernel_call call)
{
	const struct kernel_site *busiest = summary->sites.items;

	vec_for(site, &summary->sites)
		if (site->figures.calls[call] > busiest->figures.calls[call])
			busiest = site;
	return busiest->site;
}

static bool churns(const struct kernel_figures *totals, enum kernel_call release, double peak_bytes)
{
	return totals->calls[release] >= CHURN_MIN_CALLS &&
	       (double)totals->bytes[release] >= CHURN_MIN_TURNOVER * peak_bytes;
}

static void advise(const struct kernel_summary *summary, struct report *report)
{
	const struct kernel_figures *totals = &summary->totals;
	double peak = (double)report->profile.ledgers[LEDGER_HEAP].totals.peak_bytes;
	uint64_t trim_threshold = MAX(power_of_two_above(2 * peak), (uint64_t)MIN_TRIM_THRESHOLD);
	enum kernel_call shrink = totals->calls[KERNEL_ARENA_SHRINK] > totals->calls[KERNEL_BRK_SHRINK]
	                                  ? KERNEL_ARENA_SHRINK
	                                  : KERNEL_BRK_SHRINK;
	const struct site *site = busiest_site(summary, shrink);

	/* Setting either threshold stops glibc from raising the other, so each needs the other beside it. */
	if (churns(totals, shrink, peak))
		finding_add_at(
			report, FOUND_TRIM_CHURN, site,
			"%s has malloc give %s back to the kernel in %s calls, and %s faults it in again. To keep "
			"it, set GLIBC_TUNABLES=glibc.malloc.trim_threshold=%" PRIu64 ":glibc.malloc.mmap_threshold=%d",
			report_site_words(report, site), format_bytes(totals->bytes[shrink]).text,
			format_count(totals->calls[shrink]).text,
			report_site_words(report,
		                          busiest_site(summary, shrink == KERNEL_BRK_SHRINK ? KERNEL_BRK_GROW
		                                                                            : KERNEL_ARENA_GROW)),
			trim_threshold, MAX_MMAP_THRESHOLD);
	if (!churns(totals, KERNEL_MUNMAP, peak))
		return;

	/* No threshold reaches past its maximum, so larger blocks stay mapped unless mapping is turned off. */
	bool too_large = totals->bytes[KERNEL_MUNMAP] / totals->calls[KERNEL_MUNMAP] >= MAX_MMAP_THRESHOLD;

	site = busiest_site(summary, KERNEL_MMAP);
	finding_add_at(report, FOUND_MMAP_CHURN, site,
	               "%s has malloc map and unmap %s blocks, %s in all. To serve them from the heap, set "
	               "GLIBC_TUNABLES=glibc.malloc.%s=%d:glibc.malloc.trim_threshold=%" PRIu64,
	               report_site_words(report, site), format_count(totals->calls[KERNEL_MUNMAP]).text,
	               format_bytes(totals->bytes[KERNEL_MUNMAP]).text, too_large ? "mmap_max" : "mmap_threshold",
	               too_large ? 0 : MAX_MMAP_THRESHOLD, trim_threshold);
}

/* The sites with most calls of one kind, as "a and b"; "" if there are none. */
static const char *sites_with(const struct kernel_summary *summary, const struct report *report, enum kernel_call call)
{
	const char *names = "";
	size_t count = 0;

	vec_for(site, &summary->sites)
		if (site->figures.calls[call] > 0 && count++ < NAMED_SITES)
			names = report_format(report, "%s%s%s", names, *names ? ", " : "",
			                      report_site_words(report, site->site));
	return count > NAMED_SITES ? report_format(report, "%s and %zu more", names, count - NAMED_SITES) : names;
}

/* In a small program, the few places that reach the kernel can be named. */
static void mention_kernel_paths(const struct kernel_summary *summary, struct report *report)
{
	size_t mapping_sites = 0, own_sites = 0;

	vec_for(site, &summary->sites) {
		mapping_sites += site->figures.calls[KERNEL_MMAP] > 0;
		own_sites += site->site->where.is_own;
	}
	if (mapping_sites < NAMED_SITES || summary->totals.calls[KERNEL_BRK_GROW] == 0 ||
	    own_sites < summary->sites.count || own_sites > FEW_SITES)
		return;
	finding_add(report, FOUND_KERNEL_CALLS, "malloc calls mmap for %s, and brk for %s. --kernel has each call.",
	            sites_with(summary, report, KERNEL_MMAP), sites_with(summary, report, KERNEL_BRK_GROW));
}

void kernel_summarise(struct kernel_summary *summary, const struct report *report)
{
	AUTO_IDMAP by_site = { 0 };

	*summary = (struct kernel_summary){ .unknown_because = why_unknown(report),
		                            .partial_because = why_partial(report) };
	vec_for(traffic, &report->profile.kernel) {
		const struct site *site = report_site_of(report, traffic->stack);
		struct kernel_site *sum =
			vec_item_for(&summary->sites, &by_site, site->id, (struct kernel_site){ .site = site });

		add_traffic(&sum->figures, traffic);
		add_traffic(&summary->totals, traffic);
	}
	vec_sort(&summary->sites, compare_sites);

	const int64_t *calls = summary->totals.calls;
	double allocations = glibc_allocations(&report->profile);
	double to_kernel = (double)calls[KERNEL_BRK_GROW] + (double)calls[KERNEL_MMAP] + (double)calls[KERNEL_MREMAP] +
	                   (double)calls[KERNEL_ARENA_GROW];

	summary->user_space_share = allocations > 0 && !summary->unknown_because && !summary->partial_because
	                                    ? fmax(1 - to_kernel / allocations, 0)
	                                    : NAN;
}

void kernel_find_churn(struct report *report)
{
	struct kernel_summary summary;

	kernel_summarise(&summary, report);
	if (summary.sites.count > 0)
		advise(&summary, report);
	mention_kernel_paths(&summary, report);
	vec_free(&summary.sites);
}
