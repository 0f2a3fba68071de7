#include "preload/stack.h"

#include <string.h>

#include "preload/session.h"
#include "preload/system.h"
#include "preload/unwind_libunwind.h"
#if HAVE_CACHED_UNWINDER
#include "preload/stack_memo_x86_64.h"
#include "preload/unwind_cached_x86_64.h"
#endif

void stack_forget_sent(struct stack_memory *memory)
{
	if (memory->has_sent)
		memset(memory->sent, 0, sizeof(memory->sent));
	memory->has_sent = false;
}

bool stack_probe_page(struct stack_memory *memory, uint64_t address)
{
	if (address % sizeof(uint64_t) != 0 || !system_is_readable(address))
		return false;
	memory->readable_pages[(address >> 12) % READABLE_PAGE_SLOTS] = ~(address & ~UINT64_C(0xfff));
	return true;
}

struct stack_extent stack_adopt_list(struct stack_memory *memory, struct frame_list list)
{
	struct known_frame *frame = memory->known;

	frame->hash = EMPTY_STACK_HASH;
	if (list.cut)
		memory->walked[list.count++].ip = CUT_FRAME_ADDRESS + 1;
	for (uint32_t left = list.count; left > 0; left--) {
		uint64_t ip = memory->walked[left - 1].ip, outer_hash = frame->hash;
		uint16_t module = modules_id_at(ip - 1);

		*++frame = (struct known_frame){ .ip = ip, .module = module };
		frame->hash = stack_hash_extend(outer_hash, ip - 1, module_key_offsets[module]);
	}
	memory->reusable_depth = 0;
	return (struct stack_extent){ list.count, 0 };
}

__attribute__((noinline)) static void send_stack(struct stack_memory *memory, struct ring_writer *writer,
                                                 struct stack_extent extent)
{
	const struct known_frame *outer = &memory->known[extent.kept], *innermost = &memory->known[extent.depth];
	size_t words = 1 + extent.depth - extent.kept;

	for (const struct known_frame *frame = outer + 1; frame <= innermost; frame++)
		if (unlikely(module_sessions[frame->module] != writer->session))
			modules_announce(frame->module, writer);

	uint64_t *word = ring_writer_begin(writer, RECORD_STACK, words * sizeof(*word), words);

	if (!word) {
		stack_forget_frames(memory);
		return;
	}
	*word++ = outer->hash;
	for (const struct known_frame *frame = outer + 1; frame <= innermost; frame++)
		*word++ = (uint64_t)frame->module << FRAME_MODULE_SHIFT | (frame->ip - 1);
	ring_writer_publish(writer, word);
	memory->sent[innermost->hash % SENT_SLOTS] = innermost->hash;
	memory->has_sent = true;
}

/* Returns whether the recorder knew the stack already: it knows all that were sent, and every outer part of one. */
ALWAYS_INLINE bool make_known(struct stack_memory *memory, struct ring_writer *writer, struct stack_extent extent)
{
	uint64_t hash = memory->known[extent.depth].hash;
	bool was_known = extent.kept == extent.depth || memory->sent[hash % SENT_SLOTS] == hash;

	if (!was_known)
		send_stack(memory, writer, extent);
	return was_known;
}

static uint64_t name_list(struct stack_memory *memory, struct ring_writer *writer, struct frame_list list)
{
	struct stack_extent extent = stack_adopt_list(memory, list);

	make_known(memory, writer, extent);
	return memory->known[extent.depth].hash;
}

#if HAVE_CACHED_UNWINDER
__attribute__((noinline)) static uint64_t walk_cached(struct stack_memory *memory, struct ring_writer *writer,
                                                      struct caller caller)
{
	struct stack_extent extent = unwind_cached(memory, caller);

	if (make_known(memory, writer, extent))
		stack_memo_offer(memory);
	return memory->known[extent.depth].hash;
}

ALWAYS_INLINE uint64_t capture_cached(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	const struct memo_entry *entry = stack_memo_find(memory, caller);

	return entry ? entry->hash : walk_cached(memory, writer, caller);
}

/* Leaves alone what the cached unwinder remembers, since that is what is being checked. */
static uint64_t hash_of_list(const struct stack_memory *memory, struct frame_list list)
{
	uint64_t hash = list.cut ? stack_hash_extend(EMPTY_STACK_HASH, CUT_FRAME_ADDRESS, 0) : EMPTY_STACK_HASH;

	for (uint32_t left = list.count; left > 0; left--) {
		uint64_t address = memory->walked[left - 1].ip - 1;

		hash = stack_hash_extend(hash, address, module_key_offsets[modules_id_at(address)]);
	}
	return hash;
}

static uint64_t capture_and_verify(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	uint64_t hash = capture_cached(memory, writer, caller);
	struct frame_list list = { 0 };

	if (!libunwind_walk(memory, caller, &list))
		return hash;
	/* Past a frame without unwind information libunwind stops, so there a fresh walk of our own takes its place. */
	if (list.lacked_rules) {
		struct frame_list start = list;
		uint64_t start_hash = hash_of_list(memory, start);

		list = unwind_complex(memory, caller);
		if (list.count < start.count || hash_of_list(memory, start) != start_hash)
			hash = 0;
	}
	if (hash == hash_of_list(memory, list))
		return hash;
	ring_writer_send(writer, RECORD_UNWINDERS_DIFFER, NULL, 0, NULL);
	return name_list(memory, writer, list);
}
#endif

__attribute__((noinline)) static uint64_t capture_with_libunwind(struct stack_memory *memory,
                                                                 struct ring_writer *writer, struct caller caller)
{
	KEEP_ERRNO;
	static uint32_t complained_in_session;
	const char *problem = libunwind_problem();
	struct frame_list list = { 0 };

	if (problem && complained_in_session != writer->session) {
		complained_in_session = writer->session;
		ring_writer_send(writer, RECORD_UNWINDER_PROBLEM, NULL, 0, problem);
	}
#if HAVE_CACHED_UNWINDER
	if (shim.welcome.unwinder == UNWINDER_VERIFY)
		return capture_and_verify(memory, writer, caller);
	if (!libunwind_walk(memory, caller, &list))
		return walk_cached(memory, writer, caller);
#else
	/* libunwind cannot be loaded from inside the loader, so the loader's first allocations get one frame. */
	if (!libunwind_walk(memory, caller, &list))
		memory->walked[list.count++].ip = caller.return_address;
#endif
	return name_list(memory, writer, list);
}

uint64_t stack_capture(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
#if HAVE_CACHED_UNWINDER
	if (likely(shim.welcome.unwinder == UNWINDER_CACHED))
		return capture_cached(memory, writer, caller);
#endif
	return capture_with_libunwind(memory, writer, caller);
}
