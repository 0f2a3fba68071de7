/* The report as one web page that needs no network. */
#pragma once
#include <stdio.h>

#include "analyzer/model/report.h"

/* Load the report with request.detailed_timeline, for the charts. The caller checks the stream for errors. */
void html_report_write(const struct report *report, FILE *out);
