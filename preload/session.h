/* A process's part in a recording: joining it, following it through forks, and leaving it. */
#pragma once
#include "preload/fork_detection.h"

void session_start_slowly(void);

/* Every hook calls this first. It acts on the first call in a process, which may come before our constructor. */
static inline void session_start(void)
{
	if (unlikely(shim_mode() == MODE_UNSET || fork_marker))
		session_start_slowly();
}

/* Whether the process is in a recording. Notices if that has begun or ended, or if the recorder has died. */
bool session_check(void);

/* The same, and events are wanted now. */
bool session_is_recording(void);

/* Reads the welcome from a socket and joins that recording. May set errno. */
bool session_join(int socket, int receive_flags);

void session_leave(bool only_if_ended);
void session_pause(bool paused);
void session_defer_work(bool has_work);
void session_lose_event(void);

/* The recorder's address if a program that this process starts now should be traced, else NULL. */
const char *session_address_for_exec(bool replaces_process);
