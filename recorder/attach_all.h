/* Attaches to the processes that the options name, and with --tree to their descendants. */
#pragma once
#include "recorder/supervisor.h"

/* Fails if one that was named cannot be attached to. A descendant that cannot gets a warning. */
bool attach_all(struct supervisor *supervisor, const char *shim_path, const char *tunables, struct xt_error *err);
