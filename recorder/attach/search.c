#include "recorder/attach/search.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/units.h"
#include "recorder/attach/disturbance.h"
#include "recorder/attach/remote_load.h"
#include "recorder/attach/safe_point.h"

/* These count from the start of the search. */
enum { ACCEPT_UNKNOWN_READ_MS = 250, ACCEPT_SHORT_TRANSFER_MS = 2000, GIVE_UP_MS = 4000 };
enum { REREAD_MAP_MS = 100, RETRY_WAITING_THREAD_MS = 250, ROUND_PAUSE_US = 500 };

struct search {
	struct injection *injection;
	struct shim_file *shim;
	const _Atomic bool *is_interrupted;
	struct xt_error *err;
	struct target target;
	struct target_map map;
	struct install_plan plan; /* if the map shows no shim */
	struct welcome_server server;
	target_threads threads;
	VEC(unsigned) cleared_filters; /* threads with as many seccomp filters as these have passed */
	struct forbidden_calls forbidden;
	struct stopped_thread stopped;
	uint64_t began_ms, reread_map_ms, retry_waiting_ms;
	char obstacle[160]; /* the latest */
};

static uint64_t elapsed_ms(const struct search *search)
{
	return monotonic_ms() - search->began_ms;
}

static bool is_over(const struct search *search)
{
	return *search->is_interrupted || elapsed_ms(search) >= GIVE_UP_MS;
}

static enum outcome note_obstacle(struct search *search, const struct target_thread *thread, const char *obstacle)
{
	snprintf(search->obstacle, sizeof(search->obstacle), "thread %d %s", thread->tid, obstacle);
	return NOT_YET;
}

static bool filters_are_cleared(const struct search *search, const struct target_thread *thread)
{
	vec_for(count, &search->cleared_filters)
		if (*count == thread->seccomp_filters)
			return true;
	return !thread->seccomp_mode;
}

/* The shim's hooks will run on every thread, not only on the borrowed one. */
static bool all_filters_are_cleared(const struct search *search)
{
	vec_for(thread, &search->threads)
		if (!filters_are_cleared(search, thread))
			return false;
	return true;
}

static bool check_filters(struct search *search, const struct target_thread *thread)
{
	if (!seccomp_check_filters(&search->stopped, thread, &search->forbidden, search->err)) {
		search->stopped.interruption.must_repeat_call = true;
		stopped_thread_release(&search->stopped);
		return false;
	}
	if (!filters_are_cleared(search, thread))
		vec_push(&search->cleared_filters, thread->seccomp_filters);
	return true;
}

static enum outcome pass_over(struct search *search, const struct target_thread *thread, const char *obstacle)
{
	stopped_thread_release(&search->stopped);
	return note_obstacle(search, thread, obstacle);
}

static enum outcome use_stopped_thread(struct search *search, const struct target_thread *thread)
{
	struct stopped_thread *stopped = &search->stopped;

	if (target_is_stale(&search->target))
		return pass_over(search, thread, "has called exec");
	if (!all_filters_are_cleared(search))
		return pass_over(search, thread, "has a neighbour whose seccomp filter could not be checked");

	struct verdict verdict = safe_point_judge(stopped, &search->map);

	if (verdict.obstacle)
		return pass_over(search, thread, verdict.obstacle);
	if (!stopped_thread_borrow(stopped, thread, &search->map.libc, verdict.room))
		return pass_over(search, thread, "has too little stack left");

	struct remote_load load = { .stopped = stopped,
		                    .entry = search->map.shim_entry,
		                    .plan = &search->plan,
		                    .server = &search->server,
		                    .forbidden = search->forbidden };
	enum outcome outcome = remote_load_run(&load, search->err);

	if (outcome != NOT_YET)
		return outcome;
	search->map.is_ready = false;
	search->retry_waiting_ms = 0;
	return note_obstacle(search, thread, load.obstacle);
}

static enum outcome try_thread(struct search *search, const struct target_thread *thread)
{
	if (thread->state == 'D')
		return note_obstacle(search, thread, "is in an uninterruptible wait");
	if ((thread->disturbance == DISTURBS_TRANSFER && elapsed_ms(search) < ACCEPT_SHORT_TRANSFER_MS) ||
	    (thread->disturbance == DISTURBS_UNKNOWN && elapsed_ms(search) < ACCEPT_UNKNOWN_READ_MS))
		return note_obstacle(search, thread, "is in the middle of a transfer");

	enum stop_result stop = stopped_thread_stop(&search->stopped, &search->target, thread->tid, search->err);

	if (stop != STOP_HELD)
		return stop == STOP_MISSED ? NOT_YET : FAILED;
	return check_filters(search, thread) ? use_stopped_thread(search, thread) : FAILED;
}

/*
 * The main thread comes last among equals. While it is traced, the kernel queues signals that the process ignores,
 * and those would interrupt the waits of other threads.
 */
static int compare_threads(const void *a, const void *b, void *pid)
{
	const struct target_thread *first = a, *second = b;
	int order = COMPARE(first->disturbance, second->disturbance);

	if (!order)
		order = COMPARE(first->tid == *(pid_t *)pid, second->tid == *(pid_t *)pid);
	return order ?: COMPARE(first->tid, second->tid);
}

static bool read_and_plan(struct search *search)
{
	struct target_map *map = &search->map;

	install_plan_free(&search->plan);
	return target_map_read(map, &search->target, search->err) &&
	       (!map->is_ready || map->shim_entry || install_plan_make(&search->plan, map, search->shim, search->err));
}

/* Another xtrack may have begun to patch it after the map was read. */
static bool has_changed(const struct search *search)
{
	return target_is_stale(&search->target) || target_map_has_new_shim(&search->map);
}

/* A process that was started a moment ago may call exec under our eyes. Then the map is not ready. */
static bool reread_map(struct search *search)
{
	struct target *target = &search->target;

	target_map_free(&search->map);
	search->map.is_ready = false;
	target_close(target);
	if (!target_open(target, search->injection->pid, search->err))
		return false;
	if (!target->is_in_exec && !read_and_plan(search)) {
		search->map.is_ready = false;
		return has_changed(search);
	}
	search->reread_map_ms = elapsed_ms(search) + REREAD_MAP_MS;
	return true;
}

static bool read_threads(struct search *search)
{
	target_threads *threads = &search->threads;

	if (!target_list_threads(&search->target, threads, search->err))
		return false;
	vec_for(thread, threads) {
		thread->disturbance = disturbance_of(&search->target, thread);
		if (thread->has_shadow_stack)
			return failure(search->err, "it uses a shadow stack; start it under xtrack instead");
		if (thread->seccomp_mode == SECCOMP_MODE_STRICT)
			return failure(search->err,
			               "it is in strict seccomp mode, and would be killed for loading a library");
	}
	qsort_r(threads->items, threads->count, sizeof(*threads->items), compare_threads, &search->target.pid);
	if (search->map.is_ready && elapsed_ms(search) < search->reread_map_ms && !has_changed(search))
		return true;
	return reread_map(search) && welcome_server_start(&search->server, threads->items[0].tid, search->err);
}

/* A running thread is somewhere else each time, so it is tried often; one that waits is tried seldom. */
static enum outcome try_threads(struct search *search)
{
	bool tries_waiting = elapsed_ms(search) >= search->retry_waiting_ms;
	enum outcome outcome = NOT_YET;

	if (tries_waiting && all_filters_are_cleared(search))
		search->retry_waiting_ms = elapsed_ms(search) + RETRY_WAITING_THREAD_MS;
	vec_for(thread, &search->threads)
		if (outcome == NOT_YET && search->map.is_ready && !is_over(search) &&
		    (tries_waiting || thread->disturbance == DISTURBS_WORK))
			outcome = try_thread(search, thread);
	return outcome;
}

static bool run_search(struct search *search)
{
	for (search->began_ms = monotonic_ms(); !is_over(search); usleep(ROUND_PAUSE_US)) {
		if (!read_threads(search))
			return false;

		enum outcome outcome = search->map.is_ready ? try_threads(search) : NOT_YET;

		if (outcome != NOT_YET)
			return outcome == INJECTED;
	}
	if (*search->is_interrupted)
		return failure(search->err, "interrupted while waiting for a safe point");
	return failure(search->err, "no safe point within %d seconds (%s); try again, or start it under xtrack",
	               GIVE_UP_MS / 1000, search->obstacle);
}

bool search_and_inject(struct injection *injection, struct shim_file *shim, const _Atomic bool *is_interrupted,
                       struct xt_error *err)
{
	struct search search = { .injection = injection,
		                 .shim = shim,
		                 .is_interrupted = is_interrupted,
		                 .err = err,
		                 .obstacle = "it has not finished loading the C library" };

	search.server = (struct welcome_server){ .injection = injection, .target = &search.target };

	bool injected = target_open(&search.target, injection->pid, err) && run_search(&search);

	injection->paused_ns = search.stopped.longest_pause_ns;
	welcome_server_stop(&search.server);
	install_plan_free(&search.plan);
	target_close(&search.target);
	target_map_free(&search.map);
	vec_free(&search.threads);
	vec_free(&search.cleared_filters);
	return injected;
}
