/*
 * A shell makes a job's first process the leader of a group, and gives that group the terminal. A program that makes
 * itself a leader, as timeout does, therefore stays in the foreground; but under xtrack it gets a new group. xtrack
 * then stands for that group towards the shell, and lends it the terminal.
 */
#pragma once
#include <sys/types.h>

#include "common/protocol/base.h"

/* Whether the program has left xtrack's group for one that without xtrack would have been the same. */
bool terminal_has_split_job(pid_t program);

/* Moves the controlling terminal's foreground to the group `to`, if there is one and it is with `from`. */
bool terminal_pass(pid_t from, pid_t to);
