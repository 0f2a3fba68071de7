#include "analyzer/export/exporter.h"

#include "analyzer/export/pprof.h"
#include "analyzer/read/run_files.h"
#include "common/protocol/affix.h"

static bool wants(const struct exporter *exporter, enum export_format format)
{
	return exporter->files[format].out != NULL;
}

static void observe(void *context, const struct catalog *catalog, const struct block_event *event)
{
	struct exporter *exporter = context;
	uint64_t sample_bytes = exporter->ledger == LEDGER_HEAP ? catalog->sample_bytes : 0;

	if (wants(exporter, EXPORT_HISTOGRAM) && event->allocations > 0)
		size_histogram_add(&exporter->histogram, event->size, event->allocations, sample_bytes);
	if (sample_bytes != 0)
		exporter->heaptrack.refusal = "heaptrack's format cannot hold the estimates of a sampled trace";
	if (wants(exporter, EXPORT_HEAPTRACK))
		heaptrack_writer_add(&exporter->heaptrack, catalog, event);
}

static enum compression compression_of(enum export_format format, const char *path)
{
	if (format == EXPORT_PPROF || (format == EXPORT_HEAPTRACK && ends_with(path, ".gz")))
		return COMPRESSION_GZIP;
	return format == EXPORT_HEAPTRACK && ends_with(path, ".zst") ? COMPRESSION_ZSTD : COMPRESSION_NONE;
}

/* Files that do not fit together are reported when they are loaded. */
static bool has_several_runs(const word_list *traces)
{
	run_list runs = { 0 };
	struct xt_error ignored;
	bool has_several = runs_among(traces, &runs, &ignored) && runs.count > 1;

	run_list_destroy(&runs);
	return has_several;
}

bool exporter_begin(struct exporter *exporter, struct report_options *options, struct xt_error *err)
{
	if (wants(exporter, EXPORT_HEAPTRACK) && has_several_runs(&options->traces))
		return failure(err, "%s: a heaptrack file holds one run; export the traces one by one",
		               exporter->files[EXPORT_HEAPTRACK].path);
	exporter->ledger = options->ledger;
	exporter->heaptrack.sink = &exporter->sinks[EXPORT_HEAPTRACK];
	for (int format = 0; format < EXPORT_FORMAT_COUNT; format++)
		if (wants(exporter, format))
			sink_init(&exporter->sinks[format], exporter->files[format],
			          compression_of(format, exporter->files[format].path));
	options->request.detailed_timeline |= wants(exporter, EXPORT_MASSIF);
	if (wants(exporter, EXPORT_HEAPTRACK) || wants(exporter, EXPORT_HISTOGRAM)) {
		options->request.observe = observe;
		options->request.observed_ledger = options->ledger;
		options->request.observer = exporter;
	}
	return true;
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
			exporter->files[EXPORT_HEAPTRACK].path, format_bytes(exported_peak).text,
			format_bytes(true_peak).text);
	return true;
}

bool exporter_finish(struct exporter *exporter, const struct report *report, struct xt_error *err)
{
	if (wants(exporter, EXPORT_HEAPTRACK) && !finish_heaptrack(exporter, report, err))
		return false;
	if (wants(exporter, EXPORT_MASSIF))
		massif_write(report, &exporter->massif, &exporter->sinks[EXPORT_MASSIF]);
	if (wants(exporter, EXPORT_PPROF))
		pprof_write(report, &(struct pprof_options){ 0 }, &exporter->sinks[EXPORT_PPROF]);
	if (wants(exporter, EXPORT_HISTOGRAM))
		size_histogram_write(&exporter->histogram, &exporter->sinks[EXPORT_HISTOGRAM]);
	for (int format = 0; format < EXPORT_FORMAT_COUNT; format++)
		if (wants(exporter, format) && !sink_finish(&exporter->sinks[format], err))
			return false;
	return true;
}

void exporter_destroy(struct exporter *exporter)
{
	for (int format = 0; format < EXPORT_FORMAT_COUNT; format++)
		sink_destroy(&exporter->sinks[format]);
	heaptrack_writer_destroy(&exporter->heaptrack);
	size_histogram_destroy(&exporter->histogram);
	free(exporter->warning);
}
