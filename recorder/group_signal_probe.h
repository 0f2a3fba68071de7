/*
 * The probe is an idle process in xtrack's process group. It does two things that xtrack cannot do for itself.
 *
 * A signal does not say whether it was sent to xtrack alone or to the whole group, the program included. What the
 * probe has got too was sent to all.
 *
 * While xtrack is stopped because the program is, the probe continues it when it is needed again.
 */
#pragma once
#include "recorder/wakeup.h"

/* Call it with all signals blocked. If it fails, nothing counts as sent to the group. */
void group_signal_probe_start(pid_t program, const struct wakeup *wakeup);

/* 0 if there is none. */
pid_t group_signal_probe_pid(void);

/* The socket to it, or -1. */
int group_signal_probe_descriptor(void);

/* Whether it got, or gets within `wait_ms`, this signal from this sender (0: the kernel). Each is told only once. */
bool group_signal_probe_saw(int signal, pid_t sender, unsigned wait_ms);

/* Drops its copy of a signal of which xtrack has lost its own. */
void group_signal_probe_forget(int signal);

enum group_signal_probe_watch {
	WATCH_NOTHING,
	WATCH_PROGRAM,           /* send SIGCONT to xtrack if the program is not stopped */
	WATCH_PROGRAM_AND_OTHERS /* and also if another process needs the recorder */
};

/* Returns false if there is no probe. */
bool group_signal_probe_watch(enum group_signal_probe_watch watch);

void group_signal_probe_stop(void);
