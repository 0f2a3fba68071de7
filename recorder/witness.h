/*
 * A signal does not say whether it was sent to xtrack alone or to its whole process group, the program included.
 * The witness is an idle process in that group: what it has got too was sent to all.
 */
#pragma once
#include <sys/types.h>

#include "common/base.h"

/* Call it with the signals blocked, before any thread starts. If it fails, nothing is ever witnessed. */
void witness_start(void);

/* Whether the witness got this signal from this sender, which is 0 for the kernel. Each one is told only once. */
bool witness_saw(int signal, pid_t sender);

void witness_stop(void);
