/* Threads that share out numbered tasks. Only one thread may call these functions. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "common/base/memory.h"

typedef void worker_task(void *context, size_t index);

/* Zeroed, it has no thread. It must not move once it has one. */
struct worker_pool {
	VEC(pthread_t) threads;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t has_tasks, is_done;
	worker_task *task;
	void *context;
	size_t task_count;
	_Atomic size_t next_task;
	unsigned working, allowed;
	bool is_closing;
};

/*
 * Runs the tasks from 0 to `count` - 1 on up to `threads` threads, and waits for them. With 1, or if no thread can be
 * started, the caller runs them itself.
 */
void worker_pool_run(struct worker_pool *pool, unsigned threads, worker_task *task, void *context, size_t count);

void worker_pool_destroy(struct worker_pool *pool);
