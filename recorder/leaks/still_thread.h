/* What the leak check needs of each thread of a process that stands still. */
#pragma once
#include <sys/types.h>

#include "common/base/memory.h"

typedef VEC(uint64_t) word_values;

struct still_thread {
	pid_t tid;
	uint64_t lowest_used; /* address on its stack */
	uint64_t thread_pointer;
	word_values registers;
};

typedef VEC(struct still_thread) still_threads;
