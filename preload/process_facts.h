/* What the recorder learns of a process apart from its memory traffic: its allocator, tunables, names and exit. */
#pragma once
#include "preload/shim.h"

/* For a process that has just joined. The second is for one that was not forked, and may call into the program. */
void process_facts_send(struct caller caller);
void process_facts_send_first(struct caller caller);

void process_facts_apply_tunables(const char *list);
