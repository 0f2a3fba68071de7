/* Walks stacks with libunwind: on request, to verify the cached unwinder, and on CPUs that have none. */
#pragma once
#include "preload/unwind/stack.h"

/* Loads the library unless that has been tried. Must not be called from inside the loader or an allocator. */
void libunwind_load(void);

/* Why the library cannot be used, or NULL. */
const char *libunwind_problem(void);

/* False if the library is not, or not yet, there. May set errno. */
bool libunwind_walk(struct stack_memory *memory, struct caller caller, struct frame_list *list);

/* For pthread_atfork: a child must not inherit one of libunwind's locks while it is held. */
void libunwind_before_fork(void);
void libunwind_after_fork(void);
