/* Puts a split of resident memory into words. */
#pragma once
#include "analyzer/sections/resident.h"

/* Whether so many bytes are worth a user's attention at the section's focus. */
bool resident_is_notable(const struct resident_section *section, uint64_t bytes);

/* Fills the explanations, advice and caveats of a section that has all else. */
void resident_explain(struct resident_section *section, const struct report *report);
