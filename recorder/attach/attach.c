/*
 * The tracing runs on a thread of its own. ptrace lets go only of a thread that is stopped, but the tracer's exit lets
 * go of any, so nothing stays traced however the attempt ends.
 */
#include "recorder/attach/attach.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "recorder/attach/search.h"
#include "recorder/signals.h"

enum { TICK_SIGNAL = SIGURG, TICK_NS = 50 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

struct attempt {
	struct injection *injection;
	struct shim_file shim;
	_Atomic bool is_interrupted;
	bool succeeded;
	struct xt_error cause;
};

static void on_tick(int number UNUSED)
{
}

static void *trace(void *argument)
{
	struct attempt *attempt = argument;

	attempt->succeeded =
		search_and_inject(attempt->injection, &attempt->shim, &attempt->is_interrupted, &attempt->cause);
	return NULL;
}

static void supervise(struct attempt *attempt, pthread_t tracer)
{
	for (struct timespec due;; pthread_kill(tracer, TICK_SIGNAL)) {
		clock_gettime(CLOCK_REALTIME, &due);
		due.tv_sec += (due.tv_nsec + TICK_NS) / SECOND_NS;
		due.tv_nsec = (due.tv_nsec + TICK_NS) % SECOND_NS;
		if (pthread_timedjoin_np(tracer, NULL, &due) == 0)
			return;
		attempt->is_interrupted = signal_is_pending(SIGINT) || signal_is_pending(SIGTERM);
	}
}

/* Ctrl-C and Ctrl-Z take effect afterwards, when no thread of the target is stopped by us. */
static void run_tracer(struct attempt *attempt)
{
	struct sigaction tick = { .sa_handler = on_tick }, old_action;
	sigset_t blocked, old_mask;
	pthread_t tracer;

	sigfillset(&blocked);
	sigdelset(&blocked, TICK_SIGNAL);
	sigaction(TICK_SIGNAL, &tick, &old_action);
	pthread_sigmask(SIG_SETMASK, &blocked, &old_mask);

	int error = pthread_create(&tracer, NULL, trace, attempt);

	if (error)
		error_set(&attempt->cause, "cannot start a thread: %s", strerror(error));
	else
		supervise(attempt, tracer);
	sigaction(TICK_SIGNAL, &old_action, NULL);
	pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
}

bool inject_shim(struct injection *injection, struct xt_error *err)
{
	struct attempt attempt = { .injection = injection };

	injection->paused_ns = 0;
	if (shim_file_open(&attempt.shim, injection->shim_path, &attempt.cause))
		run_tracer(&attempt);
	shim_file_close(&attempt.shim);
	return attempt.succeeded || failure(err, "cannot attach to process %d: %s", injection->pid, attempt.cause.text);
}
