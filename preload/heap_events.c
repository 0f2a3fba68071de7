#include "preload/heap_events.h"

#include "preload/attach.h"
#include "preload/linked/namespaces.h"
#include "preload/sampled_blocks.h"
#include "preload/session.h"
#include "preload/system.h"
#include "preload/unwind/recall.h"

enum { MAX_ALLOCATOR_STACK_BYTES = 64 << 10 };

static size_t (*other_usable_size)(const void *block);

ALWAYS_INLINE void end_allocation(struct producer *producer, uint64_t *words, uint64_t stack_hash, uint64_t size)
{
	if (likely(words)) {
		words[0] = stack_hash;
		words[1] = size;
		ring_writer_publish(&producer->writer, words + 2);
	}
	producer_end(producer);
}

NOINLINE static void publish_after_walk(uint64_t address, uint64_t size, struct caller caller,
                                        struct producer *producer)
{
	uint64_t stack_hash = stack_walk(&producer->stack, &producer->writer, caller);

	end_allocation(producer, ring_writer_begin(&producer->writer, RECORD_ALLOCATE, address, 2), stack_hash, size);
}

NOINLINE static void publish_slowly(uint64_t address, uint64_t size, struct caller caller)
{
	struct producer *producer = producer_begin(caller);

	if (producer)
		publish_after_walk(address, size, caller, producer);
}

/* Its usual path calls nothing, and so saves no registers. */
void heap_publish_allocation(uint64_t address, uint64_t size, struct caller caller)
{
	struct producer *producer = producer_try_begin(caller, 2);
	const uint64_t *stack_hash = likely(producer) ? stack_recall_plain(&producer->stack, caller) : NULL;

	if (likely(stack_hash))
		end_allocation(producer, ring_writer_put_head(&producer->writer, RECORD_ALLOCATE, address), *stack_hash,
		               size);
	else if (producer)
		publish_after_walk(address, size, caller, producer);
	else
		publish_slowly(address, size, caller);
}

/* An exception may have ended that call, and its stack may be gone. */
static bool can_read_check_word(const struct allocator_call *call, struct caller caller)
{
	uintptr_t check_word = (uintptr_t)&call->check_word;

	return (check_word ^ (uintptr_t)caller.frame) < STACK_PAGE_BYTES ||
	       (this_thread.producer && stack_is_own(&this_thread.producer->stack, check_word) &&
	        check_word - (uintptr_t)caller.frame < STACK_PAGE_BYTES) ||
	       system_is_readable(check_word);
}

bool allocator_call_is_nested(struct caller caller)
{
	const struct allocator_call *outer = this_thread.allocator_call;
	bool is_from_allocator = code_range_holds(linkage.allocator, caller.return_address) ||
	                         code_range_holds(linkage.own, caller.return_address);

	return outer && (is_from_allocator || linkage.has_patched_allocator) &&
	       (uintptr_t)outer - (uintptr_t)caller.frame < MAX_ALLOCATOR_STACK_BYTES &&
	       can_read_check_word(outer, caller) && outer->check_word == check_word_of(outer) &&
	       (is_from_allocator || code_range_holds(outer->code, caller.return_address));
}

static bool is_recording(void)
{
	session_start();
	return shim_mode() != MODE_OFF && !this_thread.unrecorded &&
	       (shim_mode() != MODE_SLOW || session_is_recording());
}

ALWAYS_INLINE void begin(struct allocator_call *call, struct caller caller, struct code_range code, bool is_patched)
{
	bool recorded = is_recording() && !(this_thread.allocator_call && allocator_call_is_nested(caller));

	/* Member by member, since a compiler clears a whole struct with a slow string instruction. */
	call->caller = caller;
	call->outer = this_thread.allocator_call;
	call->check_word = call->address_bits = call->pending = 0;
	call->code = code;
	call->recorded = recorded;
	call->watches_kernel = recorded && !is_patched && shim_mode() == MODE_EXACT;
	call->usable_size = is_patched ? NULL : other_usable_size;
	call->freed = (struct freed_chunk){ 0 };
	if (code.size > 0 && recorded) {
		call->check_word = check_word_of(call);
		this_thread.allocator_call = call;
	}
}

void allocator_call_begin(struct allocator_call *call, struct caller caller)
{
	if (unlikely(shim.has_deferred_work))
		attach_do_deferred_work(caller);
	begin(call, caller, linkage.allocator, false);
}

void allocator_call_begin_patched(struct allocator_call *call, struct caller caller, struct code_range code)
{
	begin(call, caller, code, true);
}

void allocator_call_begin_in_pool(struct allocator_call *call, struct caller caller)
{
	*call = (struct allocator_call){ .caller = caller,
		                         .recorded = is_recording(),
		                         .address_bits = POOL_ADDRESS_BIT };
}

void heap_events_find_usable_size(void)
{
	void *function = linkage.other_allocator ? linkage_find("malloc_usable_size") : NULL;

	other_usable_size = code_range_holds(linkage.allocator, (uintptr_t)function) ? function : NULL;
}

/* 0 if it cannot be told. */
static uint64_t usable_size(const struct allocator_call *call, const void *block)
{
	if (call->watches_kernel)
		return glibc_usable_size(block);
	return call->usable_size ? call->usable_size(block) : 0;
}

/* Returns the block's address, or 0 if nothing was published. */
static uint64_t publish_free(struct allocator_call *call, const void *block, enum record_tag tag)
{
	uint64_t address = (uintptr_t)block | call->address_bits;

	if (code_range_holds(linkage.loader, call->caller.return_address)) {
		namespaces_before_free(block);
		modules_note_loader_free(block);
	}
	if (!block || !call->recorded || (shim.welcome.sample_bytes && !sampled_blocks_remove(address)))
		return 0;
	if (unlikely(shim.welcome.sizes_frees))
		heap_publish_free(RECORD_FREED_SIZE, usable_size(call, block), call->caller);
	heap_publish_free(tag, address, call->caller);
	if (call->watches_kernel && is_outside_main_heap(block))
		call->freed = kernel_traffic_before_free(block);
	return address;
}

void allocator_call_frees(struct allocator_call *call, const void *block)
{
	publish_free(call, block, RECORD_FREE);
}

void allocator_call_resizes(struct allocator_call *call, const void *block)
{
	if (block)
		call->pending = publish_free(call, block, RECORD_FREE_BEGIN);
}

static bool is_sampled(uint64_t size)
{
	struct sampler *sampler = &this_thread.sampler;

	if (sampler_passes(sampler, size))
		return false;
	if (sampler->random == 0) {
		KEEP_ERRNO;

		sampler->random = hash_word(hash_word(system_now_ns(), (uintptr_t)sampler), shim.pid);
	}
	return sampler_decide(sampler, size, shim.welcome.sample_bytes);
}

static void publish_if_wanted(uint64_t address, uint64_t size, struct caller caller)
{
	if (shim.paused || (shim.welcome.sample_bytes && !is_sampled(size)))
		return;
	if (shim.welcome.sample_bytes)
		sampled_blocks_add(address);
	heap_publish_allocation(address, size, caller);
}

void *allocator_call_end(struct allocator_call *call, void *block, uint64_t size)
{
	bool failed = !block && size > 0;

	if (call->check_word) {
		call->check_word = 0;
		this_thread.allocator_call = call->outer;
	}
	if (unlikely(linkage.has_namespaces) && code_range_holds(linkage.loader, call->caller.return_address))
		namespaces_after_allocation(block, size, call->caller);
	if (!call->recorded)
		return block;
	if (call->pending && failed && shim.welcome.sample_bytes)
		sampled_blocks_add(call->pending);
	if (call->pending)
		heap_publish_free(failed  ? RECORD_FREE_CANCEL
		                  : block ? RECORD_FREE_COMMIT
		                          : RECORD_FREE_END,
		                  call->pending, call->caller);
	if (block)
		publish_if_wanted((uintptr_t)block | call->address_bits, size, call->caller);
	if (!call->watches_kernel || failed)
		return block;
	if (block)
		kernel_traffic_after_allocation(block, call->freed, call->caller);
	else if (call->freed.mapped_bytes || call->freed.heap)
		kernel_traffic_after_free(call->freed, call->caller);
	else
		kernel_traffic_check_break(call->caller);
	return block;
}
