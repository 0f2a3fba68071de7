#include "tools/serve/pages.h"

#include <string.h>
#include <unistd.h>

#include "analyzer/export/pprof.h"
#include "analyzer/render/html/html_report.h"
#include "common/base/escape.h"
#include "tools/serve/metrics_page.h"

enum { OK = 200, BAD_REQUEST = 400, NOT_FOUND = 404, UNAVAILABLE = 503 };
enum { MAX_WAITING = 8, NAP_MS = 100 };

enum page_kind { PAGE_REPORT, PAGE_METRICS, PAGE_HEAP, PAGE_ALLOCS, PAGE_COUNT };

static const struct {
	const char *path, *type;
} kinds[PAGE_COUNT] = {
	[PAGE_REPORT] = { "/", "text/html; charset=utf-8" },
	[PAGE_METRICS] = { "/metrics", "text/plain; version=0.0.4; charset=utf-8" },
	[PAGE_HEAP] = { "/debug/pprof/heap", "application/octet-stream" },
	[PAGE_ALLOCS] = { "/debug/pprof/allocs", "application/octet-stream" },
};

void pages_open(struct pages *pages)
{
	pthread_mutex_init(&pages->lock, NULL);
	pages->follower = (struct follower){ pages->options.traces.items[0],
		                             { .detailed_timeline = true, .drops_ended = true, .is_followed = true },
		                             .is_bounded = true };
}

void pages_close(struct pages *pages)
{
	follower_destroy(&pages->follower);
	pthread_mutex_destroy(&pages->lock);
}

bool pages_catch_up(struct pages *pages, struct xt_error *err)
{
	pthread_mutex_lock(&pages->lock);
	bool is_read = follower_update(&pages->follower, err);

	pthread_mutex_unlock(&pages->lock);
	return is_read;
}

struct page page_of_text(unsigned status, const char *text)
{
	AUTO_FREE char *escaped = escape_text(text);
	char *body = xasprintf("%s\n", escaped);

	return (struct page){ status, "text/plain; charset=utf-8", body, strlen(body) };
}

static void write_profile(FILE *out, const struct report *report, enum page_kind kind)
{
	struct pprof_options options = { true, kind == PAGE_HEAP ? "inuse_space" : "alloc_space", 0 };
	struct xt_error ignored; /* the stream keeps its error */
	struct sink sink;

	if (report->is_diff)
		options.duration_ms = MAX(report->profile.duration_ms - report->baseline.duration_ms, 1);
	sink_init(&sink, (struct export_file){ out, "" }, COMPRESSION_GZIP);
	pprof_write(report, &options, &sink);
	sink_finish(&sink, &ignored);
	sink_destroy(&sink);
}

static struct page render(const struct pages *pages, const struct report *report, enum page_kind kind)
{
	struct page page = { OK, .type = kinds[kind].type };
	struct section_options sections = default_section_options();
	FILE *out = open_memstream(&page.body, &page.size);

	if (!out)
		memory_exhausted();
	if (kind == PAGE_REPORT)
		html_report_write(report, &sections, out);
	else if (kind == PAGE_METRICS)
		metrics_page_write(out, report, pages->site_limit);
	else
		write_profile(out, report, kind);
	if (fclose(out) != 0)
		memory_exhausted();
	return page;
}

/* Figures of what is live take in the runtime's own blocks too. The lock is held. */
static struct page build(struct pages *pages, enum page_kind kind, struct profile *earlier)
{
	struct report_options options = pages->options;
	uint64_t restarts = pages->follower.restarts;
	struct report report = { 0 };
	struct profile profile;
	struct xt_error err;

	options.no_builtin_suppressions = kind != PAGE_REPORT;
	bool is_built = follower_load(&pages->follower, &profile, &err) &&
	                (!earlier || restarts == pages->follower.restarts ||
	                 failure(&err, "the counts began anew meanwhile; ask again")) &&
	                report_build(&report, &options, &profile, earlier, &err);
	struct page page = is_built ? render(pages, &report, kind) : page_of_text(UNAVAILABLE, err.text);

	report_destroy(&report);
	profile_destroy(&profile);
	return page;
}

static struct page build_difference(struct pages *pages, enum page_kind kind, unsigned seconds)
{
	struct profile earlier;
	struct xt_error err;

	pthread_mutex_lock(&pages->lock);
	bool is_loaded = follower_load(&pages->follower, &earlier, &err);
	uint64_t restarts = pages->follower.restarts, end_ms = monotonic_ms() + seconds * 1000;

	pthread_mutex_unlock(&pages->lock);
	for (uint64_t now_ms; is_loaded && !pages->is_stopping && (now_ms = monotonic_ms()) < end_ms;)
		usleep(MIN(end_ms - now_ms, (uint64_t)NAP_MS) * 1000);
	pthread_mutex_lock(&pages->lock);
	is_loaded = is_loaded && (restarts == pages->follower.restarts ||
	                          failure(&err, "the counts began anew meanwhile; ask again"));
	struct page page = is_loaded ? build(pages, kind, &earlier) : page_of_text(UNAVAILABLE, err.text);

	pthread_mutex_unlock(&pages->lock);
	profile_destroy(&earlier);
	return page;
}

static struct page get_difference(struct pages *pages, enum page_kind kind, const char *text)
{
	unsigned long seconds = text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);

	if (seconds == 0 || seconds > MAX_SECONDS)
		return page_of_text(BAD_REQUEST, "seconds must be a whole number from 1 to 3600");
	struct page page = ++pages->waiting <= MAX_WAITING ? build_difference(pages, kind, seconds)
	                                                   : page_of_text(UNAVAILABLE, "too many requests are waiting");

	pages->waiting--;
	return page;
}

struct page pages_get(struct pages *pages, const char *path, const char *seconds)
{
	enum page_kind kind = 0;

	while (kind < PAGE_COUNT && strcmp(path, kinds[kind].path) != 0)
		kind++;
	if (kind == PAGE_COUNT)
		return page_of_text(NOT_FOUND,
		                    "xtrack_serve has /, /metrics, /debug/pprof/heap and /debug/pprof/allocs");
	if (seconds && (kind == PAGE_HEAP || kind == PAGE_ALLOCS))
		return get_difference(pages, kind, seconds);
	pthread_mutex_lock(&pages->lock);
	struct page page = build(pages, kind, NULL);

	pthread_mutex_unlock(&pages->lock);
	return page;
}
