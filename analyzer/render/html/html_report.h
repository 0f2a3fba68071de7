/* The report as one web page that needs no network. */
#pragma once
#include <stdio.h>

#include "analyzer/sections/sections.h"

/*
 * The page has every section, whichever the options choose. Load the report with request.detailed_timeline, for the
 * charts. The caller checks the stream for errors.
 */
void html_report_write(const struct report *report, const struct section_options *options, FILE *out);
