#include "preload/ring_writer.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/session.h"
#include "preload/system.h"

enum {
	FIRST_RING_BYTES = 16 << 10,
	BUSY_RING_BYTES = 1 << 20,      /* a ring that wraps often grows to this; a full one, beyond */
	SHARED_BUDGET_BYTES = 32 << 20, /* once a process's rings have grown by this much, they stay small */
	SMALL_RING_BYTES = 64 << 10,
	FILTERED_RING_BYTES = 256 << 10,
	GROWTH_FACTOR = 4,
	QUICK_LAP_NS = 50000000,
	WORDS_PER_CHECK = 4096, /* after this many, a thread checks that the recorder lives and keeps up */
	WAIT_US = 100000,
};

static void *next_ring_page;
struct process_header *ring_writers_header;
static size_t grown_bytes;

void ring_writers_start(void *first_page, struct process_header *header)
{
	next_ring_page = first_page;
	ring_writers_header = header;
	grown_bytes = 0;
}

void ring_writers_stop(void)
{
	if (next_ring_page)
		syscall(SYS_munmap, next_ring_page, getpagesize());
	next_ring_page = NULL;
}

void ring_writers_unlock_next(void)
{
	system_unlock_pages(next_ring_page, getpagesize());
}

static void adopt(struct ring_writer *writer, struct ring *ring, size_t mapped_bytes, uint32_t position)
{
	writer->ring = ring;
	writer->mapped_bytes = mapped_bytes;
	writer->next = writer->limit = ring->words + position;
	atomic_store(&ring->mapped_bytes, mapped_bytes);
}

void ring_writer_close(struct ring_writer *writer)
{
	if (writer->ring)
		syscall(SYS_munmap, writer->ring, writer->mapped_bytes);
	*writer = (struct ring_writer){ 0 };
}

bool ring_writer_open(struct ring_writer *writer)
{
	KEEP_ERRNO;
	uint64_t signals = system_lock(&wiped_on_fork.lock);
	struct process_header *header = ring_writers_header;
	size_t bytes = MAX(FIRST_RING_BYTES, getpagesize());
	uint32_t index = atomic_load(&header->ring_count);

	ring_writer_close(writer);
	*writer = (struct ring_writer){ .index = index, .session = shim.session };

	struct ring *ring = next_ring_page && index < shim.welcome.ring_count
	                            ? ring_map_next(&next_ring_page, shim.welcome.ring_stride, bytes)
	                            : NULL;

	if (ring) {
		adopt(writer, ring, bytes, 0);
		atomic_store(&header->ring_count, index + 1);
		/* From the second ring on, every thread must stamp its records. */
		if (index == 1)
			atomic_fetch_add(&header->slow_path_epoch, 1);
	}
	system_unlock(&wiped_on_fork.lock, signals);
	return ring;
}

void ring_writer_order_after_others(struct ring_writer *writer)
{
	if (!writer->stamped && atomic_load(&ring_writers_header->ring_count) > 1)
		writer->stamped = !shim.welcome.use_counter || !system_lacks_counter();
}

static void replace_with_private_memory(struct ring_writer *writer, int placement)
{
	if (system_map(writer->ring, writer->mapped_bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | placement, -1,
	               0))
		syscall(SYS_madvise, writer->ring, writer->mapped_bytes, MADV_DONTFORK);
}

void ring_writer_discard(struct ring_writer *writer)
{
	/* The recorder may still be reading the shared pages, so they are replaced, not cleared. */
	if (writer->ring)
		replace_with_private_memory(writer, MAP_FIXED);
}

void ring_writer_forget(struct ring_writer *writer, bool in_use)
{
	if (in_use && writer->ring)
		replace_with_private_memory(writer, MAP_FIXED_NOREPLACE);
	else
		*writer = (struct ring_writer){ 0 };
}

void ring_writer_recover(struct ring_writer *writer)
{
	if (writer->ring)
		writer->next = writer->limit =
			writer->ring->words + writer->ring->head % ring_capacity(writer->mapped_bytes);
}

static bool is_current(const struct ring_writer *writer)
{
	return writer->session == shim.session && session_check();
}

static uint32_t position_of(const struct ring_writer *writer)
{
	return writer->next - writer->ring->words;
}

static void wait_for_tail(struct ring_writer *writer, uint32_t tail)
{
	/* seq_cst: pairs with ring_reader_release(), so either we see the new tail or it sees that we wait. */
	atomic_store(&writer->ring->producer_waits, 1);
	shared_control_wake_recorder(shim.control);
	system_wait(&writer->ring->tail, tail, WAIT_US);
}

static bool grow(struct ring_writer *writer)
{
	uint64_t signals = system_lock(&wiped_on_fork.lock);
	size_t bytes = MIN((size_t)writer->mapped_bytes * GROWTH_FACTOR, shim.welcome.ring_stride);
	bool allowed = bytes > writer->mapped_bytes && (bytes <= SMALL_RING_BYTES || grown_bytes < SHARED_BUDGET_BYTES);
	uint32_t position = position_of(writer);
	struct ring *ring = allowed ? ring_remap(writer->ring, writer->mapped_bytes, bytes) : NULL;

	if (ring) {
		grown_bytes += bytes - writer->mapped_bytes;
		adopt(writer, ring, bytes, position);
		writer->had_to_wait = false;
	}
	system_unlock(&wiped_on_fork.lock, signals);
	return ring;
}

void ring_writer_grow_early(struct ring_writer *writer)
{
	while (writer->mapped_bytes < FILTERED_RING_BYTES && grow(writer))
		continue;
}

/* Returns whether it made progress. */
static bool grow_or_wrap(struct ring_writer *writer, uint32_t tail, size_t words)
{
	uint64_t now_ns = system_now_ns();
	bool laps_quickly = now_ns - writer->lap_started_ns < QUICK_LAP_NS && writer->mapped_bytes < BUSY_RING_BYTES;

	writer->lap_started_ns = now_ns;
	if ((laps_quickly || writer->had_to_wait || tail <= words) && grow(writer))
		return true;
	if (tail <= words)
		return false;
	*writer->next = RECORD_WRAP;
	ring_writer_publish(writer, writer->ring->words);
	writer->limit = writer->next;
	return true;
}

COLD bool ring_writer_make_room(struct ring_writer *writer, size_t words)
{
	KEEP_ERRNO;

	while (is_current(writer)) {
		uint32_t head = position_of(writer), capacity = ring_capacity(writer->mapped_bytes);
		/* acquire: pairs with ring_reader_release(); the recorder is done with the words before the tail. */
		uint32_t tail = atomic_load_explicit(&writer->ring->tail, memory_order_acquire);
		/* One word stays free: for a RECORD_WRAP, or so that a full ring does not look empty. */
		uint32_t end = (tail > head ? MIN(tail, capacity) : capacity) - 1;

		if (head + words <= end) {
			writer->limit = writer->next + MIN(end - head, MAX(words, WORDS_PER_CHECK));
			if ((tail > head ? capacity - tail + head : head - tail) > capacity / 4)
				shared_control_wake_recorder(shim.control);
			/* A recorder that is stopped or busy does not prompt the threads to read the clock. */
			writer->seen_epoch = 0;
			return true;
		}
		if (tail <= head && grow_or_wrap(writer, tail, words))
			continue;
		if (tail == head) {
			session_lose_event();
			return false;
		}
		writer->had_to_wait = true;
		wait_for_tail(writer, tail);
	}
	return false;
}

bool ring_writer_flush(struct ring_writer *writer, uint64_t timeout_ms)
{
	KEEP_ERRNO;
	uint64_t deadline_ns = system_now_ns() + timeout_ms * 1000000;
	uint32_t tail;

	while ((tail = atomic_load(&writer->ring->tail)) != position_of(writer)) {
		if (!is_current(writer) || system_now_ns() > deadline_ns)
			return false;
		wait_for_tail(writer, tail);
	}
	return true;
}

bool ring_writer_send(struct ring_writer *writer, enum record_tag tag, const void *fixed, size_t fixed_bytes,
                      const char *text)
{
	size_t text_bytes = text ? strnlen(text, RECORD_MAX_PAYLOAD_BYTES - fixed_bytes) : 0;
	size_t words = (fixed_bytes + text_bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	uint64_t *payload = ring_writer_begin(writer, tag, fixed_bytes + text_bytes, words);

	if (!payload)
		return false;
	if (fixed_bytes > 0)
		memcpy(payload, fixed, fixed_bytes);
	if (text_bytes > 0)
		memcpy((char *)payload + fixed_bytes, text, text_bytes);
	ring_writer_publish(writer, payload + words);
	return true;
}
