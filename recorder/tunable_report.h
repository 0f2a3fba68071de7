/* Turns the shim's descriptions into the catalog's tunable settings. */
#pragma once
#include "common/tunables/effective.h"

/* Starts zeroed, apart from `warn` and `context`. */
struct tunable_report {
	/* Optional; called once for each of the first few warnings. Escape the text, which comes from the process. */
	void (*warn)(void *context, const char *warning);
	void *context;

	tunable_settings common;   /* of the first description */
	VEC(tunable_settings) own; /* by process; empty while it equals `common` */
	struct idmap warned;
	struct loader_list loader;
};

/*
 * Appends to catalog->tunables what the description changes for this process. The first description is stored under
 * NO_PROCESS and holds for every process that has no entry of its own, so processes that are alike cost nothing.
 * The bytes may be anything: returns false, and adds nothing, if they are not a description.
 */
bool tunable_report_update(struct tunable_report *report, struct catalog *catalog, enum process_id process,
                           const void *description, size_t size);

/* Repeats the settings in a new file's catalog. `processes` has each earlier one's new id plus 1, or 0 if it has ended.
 */
void tunable_report_carry(struct tunable_report *report, struct catalog *to, const struct catalog *from,
                          const uint32_t *processes);

void tunable_report_destroy(struct tunable_report *report);
