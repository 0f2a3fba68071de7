#include "gui-tui/html/html_report.h"

void html_report_write(const struct report *report, FILE *out)
{
	fprintf(out, "<!DOCTYPE html>\n<title>xtrack</title>\n<p>Peak: %s\n",
	        format_bytes(report->totals.peak_bytes).text);
}
