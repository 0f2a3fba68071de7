/* What a search found, as a table with advice or as JSON. `complete` is false if it was interrupted. */
#pragma once
#include <stdio.h>

#include "tools/tune/search.h"

extern const char *const goal_names[GOAL_COUNT];

void results_print(FILE *out, const struct search *search, bool complete);
void results_print_json(FILE *out, const struct search *search, char *const *command, bool complete);
