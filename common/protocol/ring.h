/*
 * The memory that traced processes share with the recorder, which trusts none of it. All share one control page. Each
 * has a rings file: a page for its header, then one single-producer ring per thread, `ring_stride` bytes apart.
 */
#pragma once
#include <stdatomic.h>

#include "common/protocol/shim_calls.h"

#define CACHE_ALIGNED _Alignas(64)

enum { KNOWN_MODULE_SLOTS = 256 };

struct shared_control {
	/* The recorder's thread id. It is a robust futex, so the kernel changes it if the recorder dies. */
	CACHE_ALIGNED _Atomic uint32_t alive;
	CACHE_ALIGNED _Atomic uint32_t asleep;           /* a futex; whoever clears it wakes the recorder */
	CACHE_ALIGNED _Atomic uint32_t children_started; /* forks and spawns begun */
	_Atomic uint32_t failed_joins;                   /* forked children that could not reach the recorder */
	_Atomic uint32_t has_filtered_child; /* one that was left out, since its seccomp filter would kill the shim */
	_Atomic uint32_t checks_leaks;       /* so processes that are exiting should wait longer */
	_Atomic uint32_t socket_requests, socket_answers, has_closed_sockets; /* see startup_connect() */
	CACHE_ALIGNED struct call_marks calls;                                /* of children that have yet to join */
	/* Salts of modules whose files the recorder has, so that a process need not wait for it to open them. */
	CACHE_ALIGNED _Atomic uint64_t known_modules[KNOWN_MODULE_SLOTS];
};

enum recording_state { RECORDING_WAITS, RECORDING_ON, RECORDING_OVER };

struct process_header {
	/* Whenever this changes, each thread leaves its fast path once: to read the clock and the fields below. */
	CACHE_ALIGNED _Atomic uint64_t slow_path_epoch;
	_Atomic uint32_t state;
	_Atomic uint32_t ring_count;
	_Atomic uint32_t stack_generation; /* when this changes, the recorder is about to forget all stacks */
	_Atomic uint64_t lost_events;
	CACHE_ALIGNED _Atomic uint64_t next_stamp; /* where there is no stamp counter */
	CACHE_ALIGNED struct call_marks calls;
	_Atomic uint32_t cut_stacks;     /* a stack ended early, since the kernel could not be asked about a page */
	_Atomic uint32_t lacked_counter; /* events are lost for that reason */
};

/*
 * `head` and `tail` index `words`. Equal, the ring is empty. With head < tail, the records run from tail to a
 * RECORD_WRAP and on from 0. A ring grows by going past its old capacity instead of wrapping.
 */
struct ring {
	CACHE_ALIGNED _Atomic uint32_t head;
	_Atomic uint32_t mapped_bytes;
	CACHE_ALIGNED _Atomic uint32_t tail; /* a futex */
	_Atomic uint32_t producer_waits;
	_Atomic uint32_t exports_wanted; /* the answer to a RECORD_MODULE: that module's id, if its file is gone */
	_Atomic uint32_t area_wanted;    /* the same, if it has an allocator to patch */
	CACHE_ALIGNED uint64_t words[];
};

enum { RING_MIN_STRIDE = 64 << 10, RING_MAX_STRIDE = 4 << 20, RING_MAX_COUNT = 32768 };

static inline uint32_t ring_capacity(size_t mapped_bytes)
{
	return (mapped_bytes - sizeof(struct ring)) / sizeof(uint64_t);
}

/* Ends the recorder's sleep, if it sleeps. */
void shared_control_wake_recorder(struct shared_control *control);

/* Returns when *word is not `value`, on a wake-up or signal, or after the timeout; false if refused. May set errno. */
bool futex_wait(_Atomic uint32_t *word, uint32_t value, uint32_t timeout_us);
void futex_wake(_Atomic uint32_t *word);

/*
 * Maps a file's rings in order, without its descriptor. *next_ring_page maps the first page of the ring to take, and
 * afterwards that of the following one, or is NULL. Returns NULL, and changes nothing, if there is no address space.
 */
struct ring *ring_map_next(void **next_ring_page, size_t stride, size_t bytes);

/* Returns the ring's new address, or NULL if it stays as it is. */
struct ring *ring_remap(struct ring *ring, size_t old_bytes, size_t new_bytes);
