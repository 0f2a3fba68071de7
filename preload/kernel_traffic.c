#include "preload/kernel_traffic.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol/kernel_call.h"
#include "common/protocol/preload_env.h"
#include "preload/producer.h"
#include "preload/system.h"

enum { MAX_PROBES = 16 };

void *_Atomic seen_break;
static uintptr_t first_break;
static bool knows_heap_size;
struct arena_heap arena_heaps[HEAP_SLOTS];
static _Atomic bool has_heaps;

void kernel_traffic_start(void)
{
	const char *tunables = environment_value(environ, "GLIBC_TUNABLES");
	const char *huge_pages = tunables ? strstr(tunables, "hugetlb=") : NULL;

	seen_break = __curbrk;
	first_break = syscall(SYS_brk, 0);
	/* With reserved huge pages, a heap has another size and its header is elsewhere. */
	knows_heap_size = !huge_pages || strchr("01", huge_pages[strlen("hugetlb=")]);
	if (atomic_exchange(&has_heaps, false))
		memset(arena_heaps, 0, sizeof(arena_heaps));
}

COLD static void report(enum kernel_call call, uint64_t bytes, struct caller caller)
{
	struct producer *producer = producer_begin(caller);

	if (!producer)
		return;

	struct kernel_record record = { call, bytes, stack_capture(&producer->stack, &producer->writer, caller) };

	ring_writer_send(&producer->writer, RECORD_KERNEL, &record, sizeof(record), NULL);
	producer_end(producer);
}

void kernel_traffic_check_break(struct caller caller)
{
	void *seen = seen_break, *now = __atomic_load_n(&__curbrk, __ATOMIC_RELAXED);
	uintptr_t before = seen ? (uintptr_t)seen : first_break, after = (uintptr_t)now;

	if (seen == now || !atomic_compare_exchange_strong(&seen_break, &seen, now) || after == before)
		return;
	report(after > before ? KERNEL_BRK_GROW : KERNEL_BRK_SHRINK, after > before ? after - before : before - after,
	       caller);
}

static uint64_t mapped_bytes_of(const void *block)
{
	const struct chunk_header *chunk = chunk_header_of(block);
	size_t page = getpagesize();

	return chunk->size & CHUNK_IS_MAPPED
	               ? ((chunk->size & ~(size_t)CHUNK_FLAGS) + (chunk->previous_size & ~(size_t)1) + page - 1) & -page
	               : 0;
}

/* The heap's entry, or the empty one where it would go; NULL if the table is too full. */
static struct arena_heap *entry_for(const struct heap_header *header)
{
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		struct arena_heap *heap = &arena_heaps[((uintptr_t)header / HEAP_BYTES + probe) % HEAP_SLOTS];
		const struct heap_header *held = atomic_load_explicit(&heap->header, memory_order_acquire);

		if (held == header || !held)
			return heap;
	}
	return NULL;
}

COLD static bool adopt_heap(struct arena_heap *heap, const struct heap_header *header)
{
	if (!knows_heap_size || !system_is_readable((uintptr_t)header) || header->writable_size > HEAP_BYTES)
		return false;
	has_heaps = true;
	/* A heap from before an attach or a fork did not grow to its size just now. */
	if (!shim.preloaded || shim.session > 1)
		heap->writable_size = header->writable_size;
	return atomic_compare_exchange_strong(&heap->header, &(const struct heap_header *){ NULL }, header);
}

static void check_heap(struct arena_heap *heap, const struct heap_header *header, struct caller caller)
{
	size_t size = header->size, writable_size = header->writable_size;

	if (likely(size == atomic_load_explicit(&heap->size, memory_order_relaxed)))
		return;

	size_t old_size = atomic_exchange(&heap->size, size);
	size_t old_writable_size = atomic_exchange(&heap->writable_size, writable_size);

	if (writable_size > old_writable_size)
		report(KERNEL_ARENA_GROW, writable_size - old_writable_size, caller);
	else if (size < old_size)
		report(KERNEL_ARENA_SHRINK, old_size - size, caller);
}

struct freed_chunk kernel_traffic_before_free(const void *block)
{
	size_t flags = chunk_header_of(block)->size;

	if (flags & CHUNK_IS_MAPPED)
		return (struct freed_chunk){ .mapped_bytes = mapped_bytes_of(block) };

	const struct heap_header *header = heap_header_of(block);
	struct arena_heap *heap = flags & CHUNK_IN_THREAD_ARENA ? entry_for(header) : NULL;

	/* Any heap but an arena's first may be unmapped by the free. */
	return (struct freed_chunk){ .heap = heap && heap->header == header && !header->previous ? heap : NULL };
}

void kernel_traffic_after_free(struct freed_chunk chunk, struct caller caller)
{
	if (chunk.mapped_bytes)
		report(KERNEL_MUNMAP, chunk.mapped_bytes, caller);
	else if (chunk.heap && chunk.heap->header)
		check_heap(chunk.heap, chunk.heap->header, caller);
}

void kernel_traffic_after_allocation(const void *block, struct freed_chunk replaced, struct caller caller)
{
	size_t flags = chunk_header_of(block)->size;

	if (flags & CHUNK_IS_MAPPED) {
		if (mapped_bytes_of(block) != replaced.mapped_bytes)
			report(replaced.mapped_bytes ? KERNEL_MREMAP : KERNEL_MMAP, mapped_bytes_of(block), caller);
		if (replaced.mapped_bytes)
			return;
	} else if (flags & CHUNK_IN_THREAD_ARENA) {
		const struct heap_header *header = heap_header_of(block);
		struct arena_heap *heap = entry_for(header);

		if (heap && (heap->header == header || adopt_heap(heap, header)))
			check_heap(heap, header, caller);
	}
	if (replaced.mapped_bytes || replaced.heap)
		kernel_traffic_after_free(replaced, caller);
	if (!(flags & CHUNK_IN_THREAD_ARENA) && break_has_moved())
		kernel_traffic_check_break(caller);
}
