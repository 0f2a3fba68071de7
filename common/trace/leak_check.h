/* What the leak checks of a recording found. It is part of the catalog. See docs/leak-check.md. */
#pragma once
#include "common/base/names.h"
#include "common/trace/ids.h"

struct block_sum {
	uint64_t bytes, blocks;
};

/* The lost blocks that one thread allocated at one stack with one size, between two marks. */
struct lost_row {
	enum stack_id stack;
	enum thread_id thread;
	uint32_t marks_passed;
	uint64_t size;
	uint64_t first_ms, last_ms; /* when the oldest and the newest of `direct` were allocated */
	struct block_sum direct;    /* no other lost block leads to them; of a cycle, one block */
	struct block_sum indirect;  /* blocks of any row that only `direct` leads to */
};

enum holder_kind {
	HOLDER_UNKNOWN,     /* a kind from a later release */
	HOLDER_GLOBAL,      /* variables of a module */
	HOLDER_STACK,       /* of a thread, as are the next two */
	HOLDER_REGISTERS,   /* also the arguments of a call to the allocator that has not returned */
	HOLDER_TLS,         /* thread-local variables and thread-specific values */
	HOLDER_MAPPING,     /* memory that is no heap block, such as a pool's or an interpreter's */
	HOLDER_OLDER_BLOCK, /* heap memory from before the attach or fork, or from a pause */
	HOLDER_KERNEL,      /* the data of an epoll entry or a timer */
	HOLDER_KIND_COUNT,
};

enum { LIMIT_HOLDER_PATH = 6 };

/* Blocks of one stack that are not lost, and the shortest chain of pointers that leads to them. */
struct holder_row {
	enum stack_id stack;
	struct block_sum held;
	enum holder_kind kind;
	/*
	 * HOLDER_GLOBAL: frames for the lowest and the highest address that start such a chain. A frame's symbol, if it
	 * has one, is the variable. The two name the same variable unless several hold blocks of one stack.
	 */
	uint32_t first_frame, last_frame;
	uint32_t tid;                /* of a thread's stack, registers or TLS; the thread may never have allocated */
	name_id name;                /* that thread's name, or the mapping's; 0 if it has none */
	enum stack_id mapping_stack; /* HOLDER_MAPPING: where it was mapped, if the mapped ledger knows */
	/* The stacks of the blocks between, from the holder on. Each comes once, and `stack` is not among them. */
	enum stack_id path[LIMIT_HOLDER_PATH];
	uint32_t path_length;
	bool is_path_cut; /* more stacks follow the last */
};

enum leak_check_outcome {
	LEAK_CHECK_DONE,
	LEAK_CHECK_FAILED,     /* it cannot be done, as under a debugger. Also an outcome from a later release */
	LEAK_CHECK_TOO_COSTLY, /* --leak-check would have done it */
	LEAK_CHECK_TURNED_OFF,
	LEAK_CHECK_OUTCOME_COUNT,
};

/* A process without any entry was not checked: it was killed, called exec or was detached, or the trace is old. */
struct leak_check {
	enum process_id process;
	uint64_t time_ms;
	uint64_t pause_us; /* for how long the process stood still */
	bool is_final;     /* the process's recording ended with it; if not, its blocks may have changed since */
	enum leak_check_outcome outcome;
	name_id reason;        /* if left out: a clause such as "a debugger is attached to it" */
	struct block_sum live; /* all the blocks that were looked at */
	/* Its rows. A stack's holders are adjacent; small stacks and holders may be left out. */
	size_t first_lost, lost_count, first_holder, holder_count;
};

/* The checks are in order of time, and so are their rows. Rows after those of the last check belong to none. */
struct leak_checks {
	VEC(struct leak_check) checks;
	VEC(struct lost_row) lost;
	VEC(struct holder_row) holders;
};

/* Appends a check, and gives it the rows that were added since the one before. */
void leak_checks_add(struct leak_checks *leaks, struct leak_check check);

/* Sets where the rows of the next check begin. */
void leak_checks_place_next(const struct leak_checks *leaks, struct leak_check *check);

/* Direct and indirect together. */
struct block_sum leak_check_lost(const struct leak_checks *leaks, const struct leak_check *check);

void leak_checks_destroy(struct leak_checks *leaks);
