/* xtrack_print's command line. */
#pragma once
#include "analyzer/cli/output_file.h"
#include "analyzer/export/exporter.h"
#include "analyzer/sections/sections.h"

/* The first are the exporter's formats. */
enum { OUTPUT_FOLDED = EXPORT_FORMAT_COUNT, OUTPUT_HTML, OUTPUT_COUNT };

struct print_options {
	struct report_options report;
	struct section_options sections;
	bool json, markdown, help, version;

	struct output_file files[OUTPUT_COUNT];
	enum metric folded_metric;
	struct massif_options massif;

	const char *symbolize; /* the trace to write; NULL to make a report */
	const char *sysroot;
	word_list debug_paths, extra_paths;
	bool debuginfod;
};

/* Either way the caller destroys the options. */
bool print_options_parse(struct print_options *options, int argc, char **argv, struct xt_error *err);

/* What only the loaded report can refuse. */
bool check_options_against_trace(const struct print_options *options, const struct report *report,
                                 struct xt_error *err);

void print_options_help(FILE *out);
void print_options_destroy(struct print_options *options);
