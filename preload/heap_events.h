/*
 * Publishes what happens to heap blocks. A free goes out before the real call and an allocation after it, so that
 * the reuse of an address is always seen in order. Everything here keeps errno.
 */
#pragma once
#include "preload/kernel_traffic.h"
#include "preload/linkage.h"
#include "preload/producer.h"

void heap_publish_allocation(uint64_t address, uint64_t size, struct caller caller);

/* For welcome.sizes_frees. Call it once the allocator is known. */
void heap_events_find_usable_size(void);

/* One of the RECORD_FREE tags, or RECORD_FREED_SIZE with a size in place of the address. */
ALWAYS_INLINE void heap_publish_free(enum record_tag tag, uint64_t address, struct caller caller)
{
	struct producer *producer = producer_begin(caller);

	if (unlikely(!producer))
		return;

	uint64_t *end = ring_writer_begin(&producer->writer, tag, address, 0);

	if (likely(end))
		ring_writer_publish(&producer->writer, end);
	producer_end(producer);
}

/* The same for a RECORD_FREE, but false rather than call anything. */
ALWAYS_INLINE bool heap_try_publish_free(uint64_t address, struct caller caller)
{
	struct producer *producer = producer_try_begin(caller, 0);

	if (unlikely(!producer))
		return false;
	ring_writer_publish(&producer->writer, ring_writer_put_head(&producer->writer, RECORD_FREE, address));
	producer_end(producer);
	return true;
}

/* One call into an allocator, in any mode. The hooks of malloc and free have fast paths that do without this. */
struct allocator_call {
	struct caller caller;
	const struct allocator_call *outer;
	uintptr_t check_word;                     /* check_word_of() this, unless an exception has ended the call */
	struct code_range code;                   /* the allocator's */
	size_t (*usable_size)(const void *block); /* the allocator's, unless it is glibc's; may be NULL */
	bool recorded, watches_kernel;
	uint64_t address_bits; /* POOL_ADDRESS_BIT, COLLECTED_ADDRESS_BITS, or 0 */
	uint64_t pending;      /* the address of the block being resized, if the recorder may know it */
	struct freed_chunk freed;
};

static inline uintptr_t check_word_of(const struct allocator_call *call)
{
	return ~(uintptr_t)call;
}

/* Whether the allocator is serving a call that is counted already, as its operator new may do through malloc. */
bool allocator_call_is_nested(struct caller caller);

void allocator_call_begin(struct allocator_call *call, struct caller caller);

/* For an allocator that is linked into the module with this code. */
void allocator_call_begin_patched(struct allocator_call *call, struct caller caller, struct code_range code);

/* For a block that a program reports from its own pool. */
void allocator_call_begin_in_pool(struct allocator_call *call, struct caller caller);

/* Before the real call; `block` may be NULL. */
void allocator_call_frees(struct allocator_call *call, const void *block);
void allocator_call_resizes(struct allocator_call *call, const void *block);

/* After it. `block` is what was allocated, or NULL. A resize that gives NULL has freed its block only if size is 0. */
void *allocator_call_end(struct allocator_call *call, void *block, uint64_t size);

/* The body of a hook that allocates, or that resizes `old` if that is not NULL. */
#define ALLOCATE(old, size, real_call)                                                                                 \
	({                                                                                                             \
		struct allocator_call call;                                                                            \
		allocator_call_begin(&call, CALLER);                                                                   \
		allocator_call_resizes(&call, old);                                                                    \
		void *block = real_call;                                                                               \
		allocator_call_end(&call, block, size);                                                                \
	})

#define RELEASE(old, real_call)                                                                                        \
	({                                                                                                             \
		struct allocator_call call;                                                                            \
		allocator_call_begin(&call, CALLER);                                                                   \
		allocator_call_frees(&call, old);                                                                      \
		real_call;                                                                                             \
		allocator_call_end(&call, NULL, 0);                                                                    \
	})

/* The size of an array; one that overflows cannot be allocated, and must not pass for 0. */
static inline size_t array_bytes(size_t count, size_t size)
{
	size_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}
