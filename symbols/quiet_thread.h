/* Threads that stay out of the way. */
#pragma once
#include <pthread.h>

/* As pthread_create(), but the thread blocks all signals and has a small stack. */
int start_quiet_thread(pthread_t *thread, void *(*run)(void *), void *argument);
