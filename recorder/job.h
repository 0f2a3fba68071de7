/*
 * Makes xtrack behave towards its parent like the launched program: it passes signals on, stops when the
 * program stops, and keeps its exit status. With no program running, signals are for xtrack itself.
 *
 * A thread of its own sees to this, so that it goes on while the recorder is busy or waits for its output.
 */
#pragma once
#include "recorder/processes.h"
#include "recorder/wakeup.h"

struct job {
	pid_t program;             /* 0 if none was launched */
	bool is_service;           /* the recorder of a hand-preloaded program, which only SIGINT ends */
	pid_list earlier_children; /* inherited through exec, such as a shell's process substitutions */

	/* What signals have asked for. */
	_Atomic bool ends_recording, leaves_program, is_out_of_cpu_time;
	_Atomic bool was_ended_by_request; /* the program was told to end, and has */

	/* Results of job_reap(). */
	bool has_ended, has_descendants;
	int wait_status;

	pthread_mutex_t lock; /* held by whoever reads signals or reaps */
	struct wakeup *wakeup;
	int signal_fd;
	pid_t parent;
	int request_to_end; /* the last such signal that the program got */
	bool group_was_stopped;
	bool lends_terminal, others_need_terminal;
	uint64_t stays_awake_until_ns;
};

/* Takes over all signals. Call it before starting any thread. The wakeup may be opened afterwards. */
bool job_open(struct job *job, struct wakeup *wakeup, struct xt_error *err);

/* Starts the thread, which wakes the recorder for each signal. The job must not move. */
void job_start(struct job *job);

/* Does now whatever the thread has not done yet. May stop the process. */
void job_update(struct job *job);

/* The next child that has ended, or 0. Only for the main thread. */
pid_t job_reap(struct job *job, int *wait_status);

/* After the recording: waits until the program has ended or is to be left running, and stops the thread. */
void job_finish(struct job *job);
