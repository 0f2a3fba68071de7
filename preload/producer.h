/* What a thread needs to publish events: a ring and its last stack. Producers come from a pool and are never freed. */
#pragma once
#include "preload/ring_writer.h"
#include "preload/unwind/stack.h"

struct producer {
	struct ring_writer writer;
	uint64_t holder; /* 0, or holder_of() the hook that is using it */

	struct producer *spare; /* for a signal handler that allocates while this one is busy */
	struct producer *first; /* its thread's first producer */
	struct producer *next_in_pool;
	pid_t tid; /* 0: nobody's */
	uintptr_t pthread;
	bool has_sent_thread;
	uint32_t seen_unloads, seen_stack_generation;
	uint64_t sent_ms;
	_Atomic bool has_stale_name;

	struct stack_memory stack;
};

/* The slow paths of producer_begin(): to find a free producer, and to catch up with a new slow_path_epoch. */
struct producer *producer_acquire(struct caller caller);
struct producer *producer_refresh(struct producer *producer);

/* Identifies a running hook by its frame and part of its return address. One word, so that no signal can split it. */
ALWAYS_INLINE uint64_t holder_of(struct caller caller)
{
	return (uintptr_t)caller.frame | (uint64_t)caller.return_address << FRAME_MODULE_SHIFT;
}

ALWAYS_INLINE void producer_mark_busy(struct producer *producer, struct caller caller)
{
	producer->holder = holder_of(caller);
	atomic_signal_fence(memory_order_seq_cst);
}

ALWAYS_INLINE bool producer_is_current(const struct producer *producer, struct process_header *header)
{
	/* acquire: pairs with every increment, so that what it announces is seen. */
	return atomic_load_explicit(&header->slow_path_epoch, memory_order_acquire) == producer->writer.seen_epoch;
}

/* Returns the producer to publish through, until producer_end(); or NULL if nothing is being recorded. */
ALWAYS_INLINE struct producer *producer_begin(struct caller caller)
{
	struct producer *producer = this_thread.producer;
	struct process_header *header = atomic_load_explicit(&wiped_on_fork.header, memory_order_acquire);

	if (unlikely(!producer || !header || producer->holder))
		return producer_acquire(caller);
	producer_mark_busy(producer, caller);
	return likely(producer_is_current(producer, header)) ? producer : producer_refresh(producer);
}

ALWAYS_INLINE void producer_end(struct producer *producer)
{
	atomic_signal_fence(memory_order_seq_cst);
	producer->holder = 0;
}

/* As producer_begin(), with room for a record of so many words, but gives NULL rather than call anything. */
ALWAYS_INLINE struct producer *producer_try_begin(struct caller caller, size_t words)
{
	struct producer *producer = this_thread.producer;
	struct process_header *header = atomic_load_explicit(&wiped_on_fork.header, memory_order_acquire);

	if (unlikely(!producer || !header || producer->holder))
		return NULL;
	producer_mark_busy(producer, caller);
	if (likely(producer_is_current(producer, header) && ring_writer_has_room(&producer->writer, words)))
		return producer;
	producer_end(producer);
	return NULL;
}

/* Publishes one sized record, as ring_writer_send() does. */
void producer_send(struct caller caller, enum record_tag tag, const void *fixed, size_t fixed_bytes, const char *text);

/* modules_announce(), unless that is done. */
void producer_announce_module(struct caller caller, const struct link_map *map, bool may_wait);

/* Tells the recorder of the name that a thread, perhaps another, was just given. */
void producers_name_thread(struct caller caller, uintptr_t pthread, const char *name);

/* A seccomp filter is about to forbid mmap or mremap. Grows this thread's ring now, and may reserve some for others. */
void producer_prepare_for_filter(struct caller caller, bool expects_threads);

/* The thread is unmapping or protecting this range, which may be part of a stack. */
void producers_note_protection(uintptr_t start, size_t size);

/* The thread is about to unmap memory. If Python is ending, that may hold frames which another thread is reading. */
void producers_wait_for_frame_readers(void);

/* The recording has ended. The lock is held. */
void producers_discard_rings(void);

/* In a forked child, where only the calling thread is left. */
void producers_after_fork(void);

/* Unmaps the calling thread's ring if that is left from a recording that has ended. */
void producer_unmap_old_ring(void);

/* Takes all rings, and those to come, out of the locked memory. The lock is held. */
void producers_unlock_rings(void);
