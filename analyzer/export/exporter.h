/*
 * Writes a report in other tools' formats. Some of them need the events, so an exporter is set up before the report is
 * loaded. With a baseline, the pprof profile holds differences and the other files describe the trace alone.
 */
#pragma once
#include <stdio.h>

#include "analyzer/model/report.h"

/* The caller opens and closes the file, and discards it after a failure. */
struct export_file {
	FILE *out;        /* NULL: not wanted */
	const char *path; /* for messages; a heaptrack file is compressed if this ends in .gz or .zst */
};

enum export_format { EXPORT_HEAPTRACK, EXPORT_MASSIF, EXPORT_PPROF, EXPORT_HISTOGRAM, EXPORT_FORMAT_COUNT };

struct massif_options {
	double threshold_percent; /* from 0 to 100 */
	uint64_t detailed_every;  /* 0: no snapshot has a tree */
};

#define MASSIF_DEFAULTS ((struct massif_options){ .threshold_percent = 1, .detailed_every = 2 })

struct export_request {
	struct export_file files[EXPORT_FORMAT_COUNT];
	struct massif_options massif;
};

struct exporter;

/* Adds what the wanted formats need to `options->request`, whose progress callback goes on working. NULL on failure. */
struct exporter *exporter_create(const struct export_request *request, struct report_options *options,
                                 struct xt_error *err);

/* Completes the files from the report that was loaded with those options. */
bool exporter_finish(struct exporter *exporter, const struct report *report, struct xt_error *err);

/* After exporter_finish(): sentences on where a file's figures depart from the report's, or NULL. */
const char *exporter_warning(const struct exporter *exporter);

/* Accepts NULL. */
void exporter_destroy(struct exporter *exporter);
