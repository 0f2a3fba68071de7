/* The shim's state, per process and per thread. */
#pragma once
#include <sys/types.h>

#include "common/protocol/protocol.h"
#include "common/protocol/ring.h"
#include "common/protocol/sampling.h"
#include "preload/arch/cpu.h"

/* Which path the allocator hooks take. */
enum hook_mode {
	MODE_UNSET,   /* at start-up, and in a forked child */
	MODE_EXACT,   /* recording every call to glibc's malloc */
	MODE_SAMPLED, /* sampling calls to glibc's malloc, or to another that is known */
	MODE_NESTING, /* recording every call to another allocator, which may call itself */
	MODE_SLOW,    /* sampling an unknown allocator, a delay or a pause */
	MODE_OFF,
};

/* The kernel zeroes this in a forked child, however it was forked, so a child never writes to its parent's rings. */
struct wiped_on_fork_state {
	_Alignas(LARGEST_PAGE_BYTES) _Atomic uint32_t mode;
	struct process_header *_Atomic header; /* NULL unless this process is part of a recording */
	_Atomic uint32_t lock;
	struct call_marks *_Atomic call_marks; /* in the header; in `control` while a child joins; or NULL */
};

struct shim_state {
	struct welcome welcome;
	char first_recorder[SOCKET_NAME_LENGTH]; /* the socket that the environment named at the start */
	struct shared_control *control;
	uint64_t epoch_ns;             /* when the recording began, on this process's clock */
	_Atomic uint32_t session;      /* counts the recordings joined, by this process and those it was forked from */
	_Atomic uint32_t unloads;      /* counts the modules that were unloaded */
	_Atomic bool has_plain_stacks; /* see stack_choose_method() */
	_Atomic bool paused;
	_Atomic bool lacks_counter;     /* a thread has made reading it a fault */
	_Atomic bool has_deferred_work; /* see attach_do_deferred_work() */
	_Atomic bool has_locked_memory; /* so new mappings may be locked from the start */
	bool must_not_unlock;           /* a seccomp filter from before the attach would punish munlock */
	bool must_not_inspect_sharing;  /* or the calls that tell about shared memory */
	bool preloaded;
	bool has_started; /* the program itself may be running */
	pid_t pid;
	char preload_path[PRELOAD_PATH_BYTES]; /* after an attach: the shim for the programs that it starts, or "" */
};

/* After a hook's last call: a tail call would give up the frame that CALLER points to. */
#define KEEP_FRAME() __asm__ volatile("" : : : "memory")

/* All that the shim keeps for a thread. After an attach it has no TLS, so there is no other __thread variable. */
struct thread_state {
	struct producer *producer;
	struct sampler sampler;
	const struct allocator_call *allocator_call; /* the outermost call into an allocator that calls itself */
	const struct link_map *newest_link_map;      /* or another block of that size: see namespaces.c */
	const _Atomic uint32_t *unmasked_lock;       /* one that it holds although it could not block signals */
	uint64_t filters;                            /* see seccomp_filters.c */
	pid_t forked_tid;                            /* 0 unless it has come through a fork */
	bool has_asked_for_counter;
	bool knows_filters;
	bool holds_unwinder_for_fork;
	bool unrecorded; /* the shim itself is calling something that allocates */
};

extern HIDDEN struct wiped_on_fork_state wiped_on_fork;
extern HIDDEN struct shim_state shim;

#ifdef XTRACK_ATTACHED
#include "preload/attached/thread_table.h"
#else
extern HIDDEN __thread struct thread_state this_thread;
#endif

/* relaxed: a thread that acts on a stale mode finds out in producer_begin(). */
static inline enum hook_mode shim_mode(void)
{
	/* acquire: after an attach, other threads learn from the mode that the welcome is there. */
	return atomic_load_explicit(&wiped_on_fork.mode, memory_order_acquire);
}
