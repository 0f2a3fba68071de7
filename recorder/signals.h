/* xtrack blocks every signal and reads it from a descriptor. These tell where one was aimed, and pass it on. */
#pragma once
#include <signal.h>
#include <sys/signalfd.h>

#include "common/protocol/base.h"

/* Blocks them all, and returns a descriptor to read them from, or -1. Call it before starting any thread. */
int signals_open(void);

/* SIGTSTP, SIGTTIN or SIGTTOU. */
bool signal_is_stop(int number);

/* SIGINT, SIGTERM, SIGHUP or SIGQUIT. */
bool signal_is_request_to_end(int number);

bool signal_is_pending(int number);

/* Whether it comes from xtrack itself: its writes, its children's changes of state, its probe. */
bool signal_is_own(const struct signalfd_siginfo *signal);

/* Whether it went to xtrack's whole process group. Ask once about each signal that is not our own. */
bool signal_went_to_group(const struct signalfd_siginfo *signal);

/* Whether a later one has cancelled it, as SIGCONT and the stop signals do to each other. */
bool signal_is_cancelled(int number);

/* One for xtrack alone cancels only xtrack's copy of the group's. Call this for each, to drop the probe's too. */
void signal_forget_cancelled_by(int number);

/* Sends it again, with its value. A negative `target` is a group. */
void signal_pass_on(const struct signalfd_siginfo *signal, pid_t target);

/* Whether xtrack was started with it ignored, as by nohup. Not for the stop signals or SIGCHLD. */
bool signal_was_ignored(int number);

/* Whether it ignores SIGINT, other than while system() waits for a command that the interrupt is meant for. */
bool signal_interrupt_is_ignored_by(pid_t pid);

/* Stops xtrack by this signal until it is continued. Returns false if the kernel declined, as for an orphaned group. */
bool signal_stop_self(int number);
