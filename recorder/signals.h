/* Signals that reach xtrack are meant for the program, except those that can only mean "stop recording". */
#pragma once
#include <signal.h>
#include <sys/signalfd.h>

enum signal_effect { SIGNAL_CHANGES_NOTHING, SIGNAL_ENDS_RECORDING, SIGNAL_ENDS_XTRACK };

/* The signals to block, before any thread starts. */
void signals_taken(sigset_t *signals);

/* A descriptor to read them from, or -1. */
int signals_open(void);

/* Forwards the signal to `child` if it should have it. That is 0 if no launched program is running. */
enum signal_effect signals_handle(const struct signalfd_siginfo *signal, pid_t child);
