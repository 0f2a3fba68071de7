/* The tunables that were in effect: their section of the report, their JSON, and warnings about them. */
#pragma once
#include "analyzer/render/text.h"
#include "common/base/json.h"

/* The --tunables section. In a diff, only those that differ. */
void tunables_print(struct text *text, const struct report *report);

/* Whether this is a diff of runs under different settings, which then deserve their section unasked. */
bool tunables_differ(const struct report *report);

/* Adds the member "tunables" to the object that is open. */
void tunables_json(struct json *json, const struct report *report);

/* Adds a FINDING_WARNING for each setting that had no effect, or one that the user may not expect. */
void tunables_add_findings(struct report *report);
