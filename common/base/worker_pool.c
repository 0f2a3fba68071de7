#include "common/base/worker_pool.h"

#include "common/base/thread.h"

static bool needs_worker(const struct worker_pool *pool)
{
	return pool->next_task < pool->task_count && pool->working < pool->allowed;
}

static void *work(void *argument)
{
	struct worker_pool *pool = argument;

	pthread_setname_np(pthread_self(), "xtrack-worker");
	pthread_mutex_lock(&pool->lock);
	while (!pool->is_closing) {
		if (!needs_worker(pool)) {
			pthread_cond_wait(&pool->has_tasks, &pool->lock);
			continue;
		}
		size_t index = pool->next_task++;

		pool->working++;
		bool wakes_next = needs_worker(pool);

		pthread_mutex_unlock(&pool->lock);
		/* Each wakes the next, which spares the caller that work. */
		if (wakes_next)
			pthread_cond_signal(&pool->has_tasks);
		for (; index < pool->task_count; index = pool->next_task++)
			pool->task(pool->context, index);
		pthread_mutex_lock(&pool->lock);
		if (--pool->working == 0)
			pthread_cond_signal(&pool->is_done);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static void start_threads(struct worker_pool *pool, unsigned wanted)
{
	pthread_t thread;

	if (pool->threads.count == 0) {
		pthread_mutex_init(&pool->lock, NULL);
		pthread_cond_init(&pool->has_tasks, NULL);
		pthread_cond_init(&pool->is_done, NULL);
	}
	while (pool->threads.count < wanted && thread_start(&thread, work, pool))
		vec_push(&pool->threads, thread);
}

void worker_pool_run(struct worker_pool *pool, unsigned threads, worker_task *task, void *context, size_t count)
{
	if (threads > 1)
		start_threads(pool, threads);
	if (threads <= 1 || pool->threads.count == 0) {
		for (size_t index = 0; index < count; index++)
			task(context, index);
		return;
	}
	pthread_mutex_lock(&pool->lock);
	pool->task = task;
	pool->context = context;
	pool->task_count = count;
	pool->next_task = 0;
	pool->allowed = threads;
	pthread_cond_signal(&pool->has_tasks);
	while (pool->working > 0 || pool->next_task < count)
		pthread_cond_wait(&pool->is_done, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}

void worker_pool_destroy(struct worker_pool *pool)
{
	if (pool->threads.count > 0) {
		pthread_mutex_lock(&pool->lock);
		pool->is_closing = true;
		pthread_cond_broadcast(&pool->has_tasks);
		pthread_mutex_unlock(&pool->lock);
	}
	vec_for(thread, &pool->threads)
		pthread_join(*thread, NULL);
	vec_free(&pool->threads);
	*pool = (struct worker_pool){ 0 };
}
