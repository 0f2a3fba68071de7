#include "recorder/pss_watch.h"

enum {
	COST_RATIO = 200, /* a reading walks the page tables, and the readings take 0.5% of the time */
	OVERRUN_NS = 1500000000,
	CHANGE_SHARE = 32,
	REREAD_NS = 500000000, /* a write to a page that a fork shared raises the PSS, and not the RSS */
};

/* 0 if it cannot be read. */
static uint64_t pss_of(pid_t pid)
{
	struct maps_reader reader;
	struct procfs_mapping all;

	if (!maps_open(&reader, pid, "smaps_rollup"))
		return 0;

	bool found = maps_next(&reader, &all);

	return maps_close(&reader) && found ? all.bytes[SMAPS_PSS] : 0;
}

/* A page's shares add up to more than one if its users change between two reads, so what changed is taken off. */
static uint64_t read_all(struct tracee *const *tracees, size_t count)
{
	uint64_t sum = 0, changed = 0;

	for (size_t i = 0; i < count; i++)
		sum += pss_of(tracees[i]->stream.pid);
	for (size_t i = 0; i < count; i++) {
		struct rss_reader reader = { .pid = tracees[i]->stream.pid };
		uint64_t before = tracees[i]->rss_bytes, after = 0;

		rss_reader_read(&reader, &after);
		rss_reader_close(&reader);
		changed += MAX(before, after) - MIN(before, after);
	}
	return sum - MIN(sum, changed);
}

static bool is_due(const struct pss_watch *watch, uint64_t rss_bytes, size_t count, uint64_t now_ns)
{
	if (rss_bytes <= watch->peak_bytes || watch->paid_ns >= now_ns + OVERRUN_NS)
		return false;
	if (count == 1)
		return watch->count_at_last != 1 || rss_bytes / 2 > watch->rss_at_last;
	return rss_bytes > watch->rss_at_last + watch->rss_at_last / CHANGE_SHARE ||
	       now_ns > watch->paid_ns + REREAD_NS;
}

/* What a process has gained since it was read alone is its own, so its peak is known between readings too. */
static void extend_peak_of_first(struct pss_watch *watch, struct tracee *const *tracees, size_t count)
{
	if (count > 0 && watch->count_at_last == 1 && watch->shared_at_last < watch->rss_at_last)
		watch->peak_bytes = MAX(watch->peak_bytes,
		                        MAX(tracees[0]->peak_rss_bytes, watch->shared_at_last) - watch->shared_at_last);
}

void pss_watch_update(struct pss_watch *watch, struct tracee *const *tracees, size_t count)
{
	uint64_t rss_bytes = 0, now_ns = monotonic_ns();

	for (size_t i = 0; i < count; i++)
		rss_bytes += tracees[i]->rss_bytes;
	/* Also before a reading of several, since the first may have grown just before it forked. */
	extend_peak_of_first(watch, tracees, count);
	if (is_due(watch, rss_bytes, count, now_ns)) {
		uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), pss_bytes = read_all(tracees, count);

		watch->peak_bytes = MAX(watch->peak_bytes, pss_bytes);
		watch->shared_at_last = rss_bytes - MIN(rss_bytes, pss_bytes);
		watch->rss_at_last = rss_bytes;
		watch->count_at_last = count;
		watch->paid_ns =
			MAX(watch->paid_ns, now_ns) + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * COST_RATIO;
	}
	extend_peak_of_first(watch, tracees, count);
}
