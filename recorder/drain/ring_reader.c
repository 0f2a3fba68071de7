#include "recorder/drain/ring_reader.h"

#include <sys/mman.h>
#include <unistd.h>

static bool follow_growth(struct ring_reader *reader, size_t stride)
{
	size_t bytes = atomic_load(&reader->ring->mapped_bytes);

	if (likely(bytes == reader->mapped_bytes))
		return true;
	if (bytes < reader->mapped_bytes || bytes > stride || bytes % getpagesize() != 0)
		return false;

	struct ring *grown = ring_remap(reader->ring, reader->mapped_bytes, bytes);

	if (!grown)
		return false;
	reader->ring = grown;
	reader->mapped_bytes = bytes;
	return true;
}

bool ring_reader_refresh(struct ring_reader *reader, size_t stride)
{
	/* acquire: pairs with ring_writer_publish(). */
	uint32_t head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);

	if (!follow_growth(reader, stride) || head >= ring_capacity(reader->mapped_bytes) ||
	    atomic_load_explicit(&reader->ring->tail, memory_order_relaxed) != reader->released)
		return false;
	reader->head = head;
	reader->end = head >= reader->position ? head : ring_capacity(reader->mapped_bytes);
	return true;
}

void ring_reader_release(struct ring_reader *reader)
{
	if (reader->position == reader->released)
		return;
	reader->released = reader->position;
	/* seq_cst: pairs with wait_for_tail(), so either it sees the new tail or we see that it waits. */
	atomic_store(&reader->ring->tail, reader->position);
	if (atomic_load(&reader->ring->producer_waits) && atomic_exchange(&reader->ring->producer_waits, 0))
		futex_wake(&reader->ring->tail);
}

void ring_reader_close(struct ring_reader *reader)
{
	if (atomic_load(&reader->ring->producer_waits)) {
		atomic_fetch_add(&reader->ring->tail, 1);
		futex_wake(&reader->ring->tail);
	}
	madvise(reader->ring, reader->mapped_bytes, MADV_REMOVE);
	munmap(reader->ring, reader->mapped_bytes);
}
