/* libunwind gives the cached unwinder its rules on request. It walks stacks to verify that, and on CPUs without it. */
#pragma once
#include "preload/unwind/stack.h"

/* Loads the library unless that has been tried. Must not be called from inside the loader or an allocator. */
void libunwind_load(void);

/* Loads it if this caller allows that. Returns whether it can be used. */
bool libunwind_prepare(struct caller caller);
bool libunwind_is_ready(void);

/* Why the library cannot be used, or NULL. */
const char *libunwind_problem(void);

/* False if the library is not, or not yet, there. May set errno. */
bool libunwind_walk(struct stack_memory *memory, struct caller caller, struct frame_list *list);

/* Values that no address can have, and so far apart that an offset from one is never near another. */
static inline uint64_t made_up_register(uint32_t number)
{
	return UINT64_C(0x5000008000000000) + ((uint64_t)number << 40);
}

static inline uint64_t made_up_word(uint32_t read)
{
	return made_up_register(1024 + read);
}

/* One step from registers that hold made_up_register(). Its nth read from the stack gives made_up_word(n). */
struct observed_step {
	enum { STEP_DONE, STEP_OUTERMOST, STEP_FAILED } outcome;
	uint64_t ip, sp, fp; /* the caller's */
	uint32_t read_count;
	uint64_t read_addresses[8];
};

/* False if the library is not there, or finds no unwind table for the instruction at that address. Keeps errno. */
bool libunwind_observe_step(uint64_t address, struct observed_step *step);

/* For pthread_atfork: a child must not inherit one of libunwind's locks while it is held. */
void libunwind_before_fork(void);
void libunwind_after_fork(void);
