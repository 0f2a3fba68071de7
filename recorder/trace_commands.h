/* The options of xtrack that hand a trace over to another program. Each returns only on failure. */
#pragma once
#include "common/base/error.h"

/* Whether a lone argument is a trace rather than a program. */
bool trace_commands_has_trace(char *const *words);

void trace_commands_analyze(char **words, struct xt_error *err);
void trace_commands_interpret(char **words, struct xt_error *err);
