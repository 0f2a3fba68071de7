#include "analyzer/export/exporter.h"

#include "analyzer/export/heaptrack_writer.h"
#include "analyzer/export/massif.h"
#include "analyzer/export/pprof.h"
#include "analyzer/export/size_histogram.h"

struct exporter {
	struct export_request request;
	struct load_request callers_request;
	enum ledger_id ledger;
	struct sink sinks[EXPORT_FORMAT_COUNT];
	struct heaptrack_writer heaptrack;
	struct size_histogram histogram;
	char *warning;
};

static bool wants(const struct exporter *exporter, enum export_format format)
{
	return exporter->request.files[format].out != NULL;
}

static void observe(void *context, const struct catalog *catalog, const struct block_event *event)
{
	struct exporter *exporter = context;
	uint64_t sample_bytes = exporter->ledger == LEDGER_HEAP ? catalog->sample_bytes : 0;

	if (wants(exporter, EXPORT_HISTOGRAM) && !event->is_free)
		size_histogram_add(&exporter->histogram, event->size, sample_bytes);
	if (sample_bytes != 0)
		exporter->heaptrack.refusal = "heaptrack's format cannot hold the estimates of a sampled trace";
	if (wants(exporter, EXPORT_HEAPTRACK))
		heaptrack_writer_add(&exporter->heaptrack, catalog, event);
}

static void pass_on_progress(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
	const struct load_request *request = &((struct exporter *)context)->callers_request;

	if (request->progress)
		request->progress(request->context, done_bytes, total_bytes);
}

static enum compression compression_of(enum export_format format, const char *path)
{
	if (format == EXPORT_HEAPTRACK)
		return compression_by_suffix(path);
	return format == EXPORT_PPROF ? COMPRESSION_GZIP : COMPRESSION_NONE;
}

struct exporter *exporter_create(const struct export_request *request, struct report_options *options,
                                 struct xt_error *err)
{
	if (request->files[EXPORT_HEAPTRACK].out && options->traces.count > 1) {
		error_set(err, "%s: a heaptrack file holds one run; export the traces one by one",
		          request->files[EXPORT_HEAPTRACK].path);
		return NULL;
	}

	struct exporter *exporter = xcalloc(1, sizeof(*exporter));

	exporter->request = *request;
	exporter->callers_request = options->request;
	exporter->ledger = options->ledger;
	exporter->heaptrack.sink = &exporter->sinks[EXPORT_HEAPTRACK];
	for (int format = 0; format < EXPORT_FORMAT_COUNT; format++)
		if (wants(exporter, format))
			sink_init(&exporter->sinks[format], request->files[format],
			          compression_of(format, request->files[format].path));
	options->request.detailed_timeline |= wants(exporter, EXPORT_MASSIF);
	if (wants(exporter, EXPORT_HEAPTRACK) || wants(exporter, EXPORT_HISTOGRAM)) {
		options->request.observe = observe;
		options->request.observed_ledger = options->ledger;
		options->request.progress = pass_on_progress;
		options->request.context = exporter;
	}
	return exporter;
}

static bool finish_heaptrack(struct exporter *exporter, const struct report *report, struct xt_error *err)
{
	int64_t exported_peak = exporter->heaptrack.peak_bytes, true_peak = report->ledger->totals.peak_bytes;

	if (!heaptrack_writer_finish(&exporter->heaptrack, report, err))
		return false;
	if (exported_peak != true_peak)
		exporter->warning = xasprintf(
			"%s: heaptrack knows only one process, so what ended processes leaked stays live, and it will "
			"show a peak of %s instead of %s. To avoid that, export one process with --process.",
			exporter->request.files[EXPORT_HEAPTRACK].path, format_bytes(exported_peak).text,
			format_bytes(true_peak).text);
	return true;
}

bool exporter_finish(struct exporter *exporter, const struct report *report, struct xt_error *err)
{
	if (wants(exporter, EXPORT_HEAPTRACK) && !finish_heaptrack(exporter, report, err))
		return false;
	if (wants(exporter, EXPORT_MASSIF))
		massif_write(report, &exporter->request.massif, &exporter->sinks[EXPORT_MASSIF]);
	if (wants(exporter, EXPORT_PPROF))
		pprof_write(report, &exporter->sinks[EXPORT_PPROF]);
	if (wants(exporter, EXPORT_HISTOGRAM))
		size_histogram_write(&exporter->histogram, &exporter->sinks[EXPORT_HISTOGRAM]);
	for (int format = 0; format < EXPORT_FORMAT_COUNT; format++)
		if (wants(exporter, format) && !sink_finish(&exporter->sinks[format], err))
			return false;
	return true;
}

const char *exporter_warning(const struct exporter *exporter)
{
	return exporter->warning;
}

void exporter_destroy(struct exporter *exporter)
{
	if (!exporter)
		return;
	for (int format = 0; format < EXPORT_FORMAT_COUNT; format++)
		sink_destroy(&exporter->sinks[format]);
	heaptrack_writer_destroy(&exporter->heaptrack);
	size_histogram_destroy(&exporter->histogram);
	free(exporter->warning);
	free(exporter);
}
