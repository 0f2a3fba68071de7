/* Puts a split of resident memory into words. */
#pragma once
#include "analyzer/model/resident.h"

/* Whether so many bytes are worth a user's attention at the analysis' focus. */
bool resident_is_notable(const struct resident_analysis *analysis, uint64_t bytes);

/* Fills the explanations, advice and caveats of an analysis that has all else. */
void resident_explain(struct resident_analysis *analysis);
