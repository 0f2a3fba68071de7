/* Decides whether a stopped thread may call dlopen. */
#pragma once
#include "recorder/inject/ptracee.h"

struct verdict {
	const char *obstacle; /* NULL if it may; otherwise what the thread is doing, to follow "thread 123 " */
	uint64_t stack_floor; /* if it may: the lowest address of its stack */
	uint64_t way_out;     /* if it is running in the allocator and nothing else: where its return address is kept */
};

/* `accept_doubt` admits a stack that shows no obstacle but cannot be proved free of one. */
struct verdict safe_point_judge(const struct ptracee *tracee, const struct atlas *atlas, bool accept_doubt);
