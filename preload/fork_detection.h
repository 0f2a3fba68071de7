/*
 * A forked child must not write to its parent's rings, even if it was forked by a raw system call. MADV_WIPEONFORK
 * tells it at no cost. Where the kernel lacks that, as under gVisor, every hook asks for the pid instead.
 */
#pragma once
#include "preload/shim.h"

/* NULL where the kernel wipes on fork. Otherwise a page that a forked child lacks, and a child of vfork has. */
extern HIDDEN uintptr_t *fork_marker;

/* Zeroes `wiped_on_fork` and arranges that a child finds it so. False if the kernel offers no way. */
bool fork_detection_start(void);

/* With a fork marker: zeroes `wiped_on_fork` if this process was forked since the last call. May set errno. */
void fork_detection_check(void);
