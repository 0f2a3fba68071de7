/*
 * Writes a report in other tools' formats. Some of them need the events, so an exporter is set up before the report is
 * loaded. With a baseline, the pprof profile holds differences and the other files describe the trace alone.
 */
#pragma once
#include "analyzer/export/heaptrack_writer.h"
#include "analyzer/export/massif.h"
#include "analyzer/export/size_histogram.h"

enum export_format { EXPORT_HEAPTRACK, EXPORT_MASSIF, EXPORT_PPROF, EXPORT_HISTOGRAM, EXPORT_FORMAT_COUNT };

/* Starts zeroed but for the first two, and must not move. */
struct exporter {
	struct export_file files[EXPORT_FORMAT_COUNT];
	struct massif_options massif;
	enum ledger_id ledger;
	struct sink sinks[EXPORT_FORMAT_COUNT];
	struct heaptrack_writer heaptrack;
	struct size_histogram histogram;
	char *warning; /* after exporter_finish(): sentences on where a file's figures depart from the report's, or NULL
	                */
};

/* Adds what the wanted formats need to `options->request`. */
bool exporter_begin(struct exporter *exporter, struct report_options *options, struct xt_error *err);

/* Completes the files from the report that was loaded with those options. */
bool exporter_finish(struct exporter *exporter, const struct report *report, struct xt_error *err);

void exporter_destroy(struct exporter *exporter);
