#include "recorder/attach/pause.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/idmap.h"
#include "common/base/procfs.h"
#include "common/base/thread.h"
#include "common/base/units.h"
#include "recorder/attach/arch/interruption.h"

enum { STOP_TIMEOUT_MS = 1000, POLL_US = 20 };

struct held_thread {
	pid_t tid;
	struct interruption interruption;
	bool is_stopped, has_timeout;
};

struct attempt {
	struct pause *pause;
	struct xt_error *err;
	struct target target;
	VEC(struct held_thread) held;
	struct idmap seen_tids;
	still_threads threads;
	uint64_t deadline_ms;
	bool is_done;
};

static uint64_t switches_of(pid_t pid, pid_t tid)
{
	AUTO_FREE char *status = procfs_read_thread(pid, tid, "status");

	return strtoull(procfs_field(status, "voluntary_ctxt_switches"), NULL, 10);
}

static bool retry_later(struct attempt *attempt, const char *reason)
{
	attempt->pause->should_retry = true;
	return failure(attempt->err, "%s", reason);
}

/* A thread that has only gone back into its wait has switched once more. */
static bool may_stop(struct attempt *attempt, struct target_thread *thread)
{
	thread->disturbance = disturbance_of(&attempt->target, thread);
	if (thread->disturbance == DISTURBS_TRANSFER)
		return retry_later(attempt, "a thread was in a write or a read that a pause would cut short");
	vec_for(wait, attempt->pause->waits)
		if (wait->tid == thread->tid && attempt->pause->may_postpone &&
		    switches_of(attempt->target.pid, thread->tid) <= wait->switches + 1)
			return failure(attempt->err, "a thread is still in the wait that the last check prolonged");
	return true;
}

static void keep_registers(struct attempt *attempt, pid_t tid, const struct user_regs_struct *registers)
{
	struct thread_position position = registers_position(registers);
	struct still_thread thread = { tid, position.lowest_used, registers_thread_pointer(tid, registers), { 0 } };
	struct vector_state vectors;
	size_t general_words = sizeof(*registers) / sizeof(uint64_t);

	vector_state_get(tid, &vectors);
	vec_extend(&thread.registers, general_words);
	memcpy(thread.registers.items, registers, sizeof(*registers));
	for (size_t at = 0; at + sizeof(uint64_t) <= vectors.size; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, vectors.bytes + at, sizeof(word));
		if (word != 0)
			vec_push(&thread.registers, word);
	}
	vec_push(&attempt->threads, thread);
}

/* A stop stays unreaped, because only then does the kernel deliver its signal should we die. */
static bool await_stop(struct attempt *attempt, struct held_thread *thread)
{
	siginfo_t event = { 0 };

	while (waitid(P_PID, thread->tid, &event, WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL) == 0 &&
	       event.si_pid == 0) {
		if (monotonic_ms() > attempt->deadline_ms)
			return failure(attempt->err, "thread %d does not stop", thread->tid);
		/* A main thread that ends before the others is not reported. */
		if (thread->tid == attempt->target.pid && procfs_read_stat(thread->tid, thread->tid).state == 'Z')
			return true;
		usleep(POLL_US);
	}
	thread->is_stopped =
		event.si_pid != 0 && event.si_code == CLD_TRAPPED && interruption_examine(&thread->interruption);
	if (!thread->is_stopped)
		return true;
	thread->interruption.pending_signal = event.si_status < NSIG ? event.si_status : 0;
	keep_registers(attempt, thread->tid, &thread->interruption.registers);
	return true;
}

/* Returns false on failure. A thread may start another until it stops, so call it until it finds no new one. */
static bool stop_new_threads(struct attempt *attempt, const target_threads *threads)
{
	size_t first = attempt->held.count;
	bool is_permitted = true;

	vec_for(thread, threads) {
		if (!is_permitted || idmap_get(&attempt->seen_tids, thread->tid))
			continue;
		idmap_put(&attempt->seen_tids, thread->tid, 1);
		if (ptrace(PTRACE_SEIZE, thread->tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0) {
			vec_push(&attempt->held,
			         (struct held_thread){ thread->tid,
			                               .has_timeout = thread->disturbance == DISTURBS_TIMEOUT });
			interruption_begin(&vec_last(&attempt->held)->interruption, &attempt->target, thread->tid);
		} else if (errno != ESRCH) {
			/* A thread that is exiting gives EPERM too. */
			is_permitted = retry_later(attempt, "ptrace is not permitted, and its threads must be stopped");
		}
	}
	for (size_t i = first; i < attempt->held.count; i++)
		is_permitted &= await_stop(attempt, &attempt->held.items[i]);
	return is_permitted;
}

static bool stop_all(struct attempt *attempt)
{
	AUTO_FREE target_threads threads = { 0 };
	AUTO_FREE pid_list tids = { 0 };

	if (!target_list_threads(&attempt->target, &threads, attempt->err))
		return false;
	vec_for(thread, &threads)
		if (!may_stop(attempt, thread))
			return false;
	while (threads.count > 0) {
		if (!stop_new_threads(attempt, &threads))
			return false;
		threads.count = tids.count = 0;
		procfs_list_threads(attempt->target.pid, &tids);
		vec_for(tid, &tids)
			if (!idmap_get(&attempt->seen_tids, *tid) &&
			    procfs_read_stat(attempt->target.pid, *tid).state != 'Z')
				vec_push(&threads, (struct target_thread){ .tid = *tid });
	}
	return true;
}

static void release_all(struct attempt *attempt)
{
	if (attempt->held.count > 0)
		attempt->pause->waits->count = 0;
	vec_for(thread, &attempt->held) {
		if (!thread->is_stopped)
			continue;
		interruption_prepare_detach(&thread->interruption);
		if (thread->has_timeout)
			vec_push(attempt->pause->waits,
			         (struct restarted_wait){ thread->tid, switches_of(attempt->target.pid, thread->tid) });
		ptrace(PTRACE_DETACH, thread->tid, NULL, (long)thread->interruption.pending_signal);
	}
}

/* When this thread ends, the kernel lets go of any thread that is late to stop, or that has died meanwhile. */
static void *trace(void *context)
{
	struct attempt *attempt = context;

	attempt->is_done = stop_all(attempt) && attempt->pause->work(attempt->pause, &attempt->threads, attempt->err);
	release_all(attempt);
	return NULL;
}

bool pause_process(struct pause *pause, struct xt_error *err)
{
	struct attempt attempt = { pause, err, .deadline_ms = monotonic_ms() + STOP_TIMEOUT_MS };
	pthread_t tracer;

	pause->should_retry = false;
	if (target_open(&attempt.target, pause->pid, err)) {
		if (thread_start(&tracer, trace, &attempt))
			pthread_join(tracer, NULL);
		else
			error_set(err, "xtrack cannot start a thread");
	}
	target_close(&attempt.target);
	vec_for(thread, &attempt.threads)
		vec_free(&thread->registers);
	vec_free(&attempt.threads);
	vec_free(&attempt.held);
	idmap_destroy(&attempt.seen_tids);
	return attempt.is_done;
}
