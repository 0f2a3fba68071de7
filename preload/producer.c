#include "preload/producer.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/glibc.h"
#include "preload/runtimes/python.h"
#include "preload/session.h"
#include "preload/system.h"

enum {
	MAX_NESTING = 8,
	/* A new thread checks this many producers for one whose thread has ended, which keeps the pool small. */
	RECLAIM_CANDIDATES = 8,
	RESERVED_PRODUCERS = 32,
	SAME_STACK_BYTES = 1 << 20,
	RETURN_ADDRESS_SLOT = 1,
};

static struct producer *_Atomic pool;
static struct producer *reclaim_cursor;
static int pool_size;
static _Atomic bool has_reserve; /* rings were reserved, since a filter forbids making more */

/* Asking the kernel, unlike a key's destructor, leaves a thread its producer to its very last free. */
static bool is_ownerless(const struct producer *producer)
{
	return producer->tid == 0 || (syscall(SYS_tgkill, shim.pid, producer->tid, 0) != 0 && errno == ESRCH);
}

static struct producer *reclaim(void)
{
	for (int tries = 0; pool && tries < (has_reserve ? pool_size : RECLAIM_CANDIDATES); tries++) {
		struct producer *candidate = reclaim_cursor ? reclaim_cursor : pool;

		reclaim_cursor = candidate->next_in_pool;
		if (is_ownerless(candidate))
			return candidate;
	}
	return NULL;
}

/*
 * The id of a thread's CPU clock contains the thread id that glibc has stored. Unlike gettid, that is right for a child
 * of vfork, which runs on its parent's thread. After a raw fork it is stale.
 */
static pid_t owner_tid(void)
{
	enum { CLOCK_TYPE_BITS = 3 };
	clockid_t clock;

	if (this_thread.forked_tid)
		return this_thread.forked_tid;
	if (glibc.pthread_getcpuclockid && glibc.pthread_getcpuclockid(pthread_self(), &clock) == 0)
		return ~(clock >> CLOCK_TYPE_BITS);

	long tid = syscall(SYS_getpid) == shim.pid ? syscall(SYS_gettid) : -1;

	return tid > 0 ? (pid_t)tid : shim.pid;
}

/* The lock is held. */
static struct producer *add_to_pool(void)
{
	struct producer *producer = system_allocate(sizeof(*producer));

	if (producer) {
		producer->next_in_pool = pool;
		pool = producer;
		pool_size++;
	}
	return producer;
}

/* Fills *slot, unless a signal handler has just done so. */
static void take_from_pool(struct producer **slot)
{
	uint64_t signals = system_lock(&wiped_on_fork.lock);
	struct producer *producer = *slot ? NULL : reclaim();

	if (!*slot && !producer)
		producer = add_to_pool();
	if (producer) {
		/* Its last thread may have been cancelled in mid-record. */
		ring_writer_recover(&producer->writer);
		producer->tid = owner_tid();
		producer->pthread = (uintptr_t)pthread_self();
		producer->first = this_thread.producer ? this_thread.producer : producer;
		producer->spare = NULL;
		producer->holder = 0;
		producer->has_sent_thread = false;
		producer->stack.own_stack = thread_stack_find();
		stack_forget_frames(&producer->stack);
		*slot = producer;
	}
	system_unlock(&wiped_on_fork.lock, signals);
}

/* Whether a signal handler jumped out of the hook that holds the producer, rather than interrupting it just now. */
static bool was_abandoned(const struct producer *producer, struct caller caller)
{
	const uintptr_t *frame = (const uintptr_t *)(producer->holder & FRAME_ADDRESS_MASK);
	stack_t alternate;
	enum readability readability = system_probe((uintptr_t)&frame[RETURN_ADDRESS_SLOT]);

	if (readability != READABLE)
		return readability == UNREADABLE;
	if (HAS_RETURN_ADDRESS_ABOVE_FRAME && holder_of(caller_of_frame(frame)) != producer->holder)
		return true;
	return (uintptr_t)caller.frame - (uintptr_t)frame < SAME_STACK_BYTES &&
	       syscall(SYS_sigaltstack, NULL, &alternate) == 0 && !(alternate.ss_flags & SS_ONSTACK);
}

COLD struct producer *producer_acquire(struct caller caller)
{
	KEEP_ERRNO;
	struct producer **slot = &this_thread.producer;

	session_start();
	if (this_thread.unrecorded || !session_check())
		return NULL;
	for (int level = 0; level < MAX_NESTING && !this_thread.unmasked_lock; level++, slot = &(*slot)->spare) {
		if (!*slot)
			take_from_pool(slot);

		struct producer *producer = *slot;

		if (!producer)
			break;
		if (producer->holder && !was_abandoned(producer, caller))
			continue;
		if (producer->holder) {
			stack_forget_frames(&producer->stack);
			ring_writer_recover(&producer->writer);
		}
		producer_mark_busy(producer, caller);
		return producer_refresh(producer);
	}
	session_lose_event();
	return NULL;
}

static void send_time(struct producer *producer)
{
	uint64_t now_ns = system_now_ns(), now_ms = (MAX(now_ns, shim.epoch_ns) - shim.epoch_ns) / 1000000;

	if (now_ms != producer->sent_ms || !producer->has_sent_thread)
		ring_writer_send(&producer->writer, RECORD_TIME, &now_ms, sizeof(now_ms), NULL);
	producer->sent_ms = now_ms;
}

static void send_thread(struct producer *producer)
{
	const struct ring_writer *first = &producer->first->writer;
	struct thread_record thread = {
		.tid = producer->tid,
		.first_ring = first->ring && first->session == shim.session ? first->index : producer->writer.index,
		.stack_address = producer->holder & FRAME_ADDRESS_MASK,
	};

	ring_writer_send(&producer->writer, RECORD_THREAD, &thread, sizeof(thread), NULL);
	producer->has_stale_name = true;
	producer->has_sent_thread = true;
}

static void send_own_name(struct producer *producer)
{
	struct thread_name_record record = { .ring = producer->writer.index };

	if (atomic_exchange(&producer->has_stale_name, false) &&
	    syscall(SYS_prctl, PR_GET_NAME, record.name, 0, 0, 0) == 0)
		ring_writer_send(&producer->writer, RECORD_THREAD_NAME, &record, sizeof(record), NULL);
}

static void send_own_memory(struct producer *producer)
{
	static _Atomic uint64_t sent; /* high 32 bits: the session; low 32 bits: the count */
	uint64_t first = (uint64_t)producer->writer.session << 32, seen = sent, range[2];

	for (uint64_t next = MAX(seen, first); system_own_memory(next - first, &range[0], &range[1]); sent = ++next)
		ring_writer_send(&producer->writer, RECORD_OWN_MEMORY, range, sizeof(range), NULL);
}

static bool renew_ring(struct producer *producer)
{
	if (producer->writer.ring && producer->writer.session == shim.session)
		return true;
	stack_forget_frames(&producer->stack);
	stack_forget_sent(&producer->stack);
	producer->has_sent_thread = false;
	if (ring_writer_open(&producer->writer))
		return true;
	session_lose_event();
	return false;
}

COLD struct producer *producer_refresh(struct producer *producer)
{
	KEEP_ERRNO;
	struct process_header *header = wiped_on_fork.header;
	/* Read first: if it changes meanwhile, the next event takes this path again. */
	uint64_t slow_path_epoch = header ? atomic_load(&header->slow_path_epoch) : 0;

	if (!header || !session_check() || !renew_ring(producer)) {
		producer_end(producer);
		return NULL;
	}
	producer->writer.stamped = atomic_load(&header->ring_count) > 1;
	if (system_lacks_counter() && producer->writer.stamped && shim.welcome.use_counter) {
		header->lacked_counter = true;
		session_lose_event();
		producer_end(producer);
		return NULL;
	}
	if (producer->seen_unloads != shim.unloads) {
		producer->seen_unloads = shim.unloads;
		stack_forget_frames(&producer->stack);
	}
	if (producer->seen_stack_generation != header->stack_generation) {
		producer->seen_stack_generation = header->stack_generation;
		stack_forget_frames(&producer->stack);
		stack_forget_sent(&producer->stack);
		ring_writer_send(&producer->writer, RECORD_STACKS_RESTART, NULL, 0, NULL);
	}
	send_time(producer);
	if (!producer->has_sent_thread)
		send_thread(producer);
	send_own_name(producer);
	send_own_memory(producer);
	producer->writer.seen_epoch = slow_path_epoch;
	return producer;
}

void producer_send(struct caller caller, enum record_tag tag, const void *fixed, size_t fixed_bytes, const char *text)
{
	struct producer *producer = producer_begin(caller);

	if (!producer)
		return;
	ring_writer_send(&producer->writer, tag, fixed, fixed_bytes, text);
	producer_end(producer);
}

void producer_announce_module(struct caller caller, const struct link_map *map, bool may_wait)
{
	struct producer *producer = producer_begin(caller);

	if (!producer)
		return;
	shim_module_id id = modules_id_of(map);

	if (module_sessions[id] != producer->writer.session)
		modules_announce(id, &producer->writer, may_wait);
	producer_end(producer);
}

void producers_name_thread(struct caller caller, uintptr_t pthread, const char *name)
{
	KEEP_ERRNO;
	struct thread_name_record record = { 0 };

	strncpy(record.name, name, sizeof(record.name) - 1);
	/* A thread that has no producer yet will read its name when it takes one. */
	for (struct producer *named = pool; named; named = named->next_in_pool) {
		if (named->pthread != pthread || named->writer.session != shim.session || is_ownerless(named))
			continue;
		/* It may be about to send the name that it read a moment ago. */
		named->has_stale_name = pthread != (uintptr_t)pthread_self();
		record.ring = named->writer.index;
		producer_send(caller, RECORD_THREAD_NAME, &record, sizeof(record), NULL);
	}
}

static void reserve_producers(void)
{
	for (int i = 0; i < RESERVED_PRODUCERS; i++) {
		struct ring_writer writer = { 0 };

		if (!ring_writer_open(&writer))
			return;
		ring_writer_grow_early(&writer);

		uint64_t signals = system_lock(&wiped_on_fork.lock);
		struct producer *producer = add_to_pool();

		if (producer)
			producer->writer = writer;
		system_unlock(&wiped_on_fork.lock, signals);
	}
}

void producer_prepare_for_filter(struct caller caller, bool expects_threads)
{
	struct producer *producer = producer_begin(caller);

	if (!producer)
		return;
	ring_writer_grow_early(&producer->writer);
	if (expects_threads && !atomic_exchange(&has_reserve, true))
		reserve_producers();
	producer_end(producer);
}

void producers_note_protection(uintptr_t start, size_t size)
{
	for (struct producer *producer = this_thread.producer; producer; producer = producer->spare)
		stack_forget_range(&producer->stack, start, size);
}

void producers_wait_for_frame_readers(void)
{
	enum { WAIT_US = 1000, MAX_WAITS = 2000 };
	_Atomic uint32_t never_changed = 0;
	KEEP_ERRNO;

	if (!python.module)
		return;
	atomic_thread_fence(memory_order_seq_cst); /* pairs with that of mixed_stack_capture() */
	for (struct producer *producer = pool; producer; producer = producer->next_in_pool) {
		_Atomic bool *is_reading = &producer->stack.reads_runtime;

		if (!*is_reading || producer->first == this_thread.producer || !python_is_finalizing())
			continue;
		for (int waits = 0; *is_reading && waits < MAX_WAITS && !is_ownerless(producer); waits++)
			system_wait(&never_changed, 0, WAIT_US);
		*is_reading = false;
	}
}

void producers_discard_rings(void)
{
	for (struct producer *producer = pool; producer; producer = producer->next_in_pool)
		ring_writer_discard(&producer->writer);
}

void producers_after_fork(void)
{
	for (struct producer *producer = pool; producer; producer = producer->next_in_pool) {
		bool is_ours = producer->tid != 0 && producer->first == this_thread.producer &&
		               producer->pthread == (uintptr_t)pthread_self();

		producer->tid = is_ours ? shim.pid : 0;
		ring_writer_forget(&producer->writer, is_ours && producer->holder);
	}
	has_reserve = false;
	this_thread.forked_tid = shim.pid;
	this_thread.sampler = (struct sampler){ 0 };
}

void producer_unmap_old_ring(void)
{
	KEEP_ERRNO;
	uint64_t signals = system_lock(&wiped_on_fork.lock);
	struct producer *producer = this_thread.producer;

	if (producer && !producer->holder && !wiped_on_fork.header)
		ring_writer_close(&producer->writer);
	system_unlock(&wiped_on_fork.lock, signals);
}

void producers_unlock_rings(void)
{
	ring_writers_unlock_next();
	for (struct producer *producer = pool; producer; producer = producer->next_in_pool)
		system_unlock_pages(producer->writer.ring, producer->writer.mapped_bytes);
}
