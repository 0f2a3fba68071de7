/* Background threads. */
#pragma once
#include <pthread.h>

#include "common/protocol/base.h"

/* Starts a thread that takes no signals and, for the sake of `ulimit -v`, has a small stack. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
