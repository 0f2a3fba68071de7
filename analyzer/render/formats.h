/* The formats that go to a stream. The caller checks the stream for errors. */
#pragma once
#include <stdio.h>

#include "analyzer/sections/sections.h"

void write_text_report(FILE *out, const struct report *report, const struct section_options *options);
void write_json_report(FILE *out, const struct report *report, const struct section_options *options);
void write_markdown_report(FILE *out, const struct report *report, const struct section_options *options);
void write_folded_stacks(FILE *out, const struct report *report, enum metric metric);
