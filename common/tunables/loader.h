/* Asks the dynamic loader that runs this program. */
#pragma once
#include "common/base/error.h"

/* Runs it in the present environment and returns what it prints, or NULL. arguments[0] is filled in. Free the result.
 */
char *loader_ask(char **arguments, struct xt_error *err);
