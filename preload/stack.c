#include "preload/stack.h"

#include <string.h>

#include "preload/session.h"
#include "preload/system.h"
#include "preload/unwind_libunwind.h"
#if HAVE_CACHED_UNWINDER
#include "preload/unwind_cached_x86_64.h"
#endif

void stack_forget_sent(struct stack_memory *memory)
{
	if (memory->has_sent)
		memset(memory->sent, 0, sizeof(memory->sent));
	memory->has_sent = false;
}

COLD bool stack_probe_page(struct stack_memory *memory, uint64_t address)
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
	stack_forget_frames(memory);
	return (struct stack_extent){ list.count, 0 };
}

static struct stack_extent walk_with_libunwind(struct stack_memory *memory, struct caller caller)
{
	struct frame_list list = { 0 };

	if (libunwind_walk(memory, caller, &list))
		return stack_adopt_list(memory, list);
#if HAVE_CACHED_UNWINDER
	return unwind_cached(memory, caller);
#else
	/* libunwind cannot be loaded from inside the loader, so the loader's first allocations get one frame. */
	memory->walked[0].ip = caller.return_address;
	return stack_adopt_list(memory, (struct frame_list){ .count = 1 });
#endif
}

#if HAVE_CACHED_UNWINDER
static bool agrees(const struct stack_memory *memory, struct stack_extent extent, struct frame_list list)
{
	uint32_t depth = extent.depth - (extent.depth > LIMIT_STACK_FRAMES);

	/* Past a frame without unwind information the cached unwinder follows frame pointers, and libunwind stops. */
	if (list.lacked_rules ? list.count > depth : list.count != depth || list.cut != (depth < extent.depth))
		return false;
	for (uint32_t i = 0; i < list.count; i++)
		if (memory->walked[i].ip != memory->known[extent.depth - i].ip)
			return false;
	return true;
}

static struct stack_extent walk_and_verify(struct stack_memory *memory, struct ring_writer *writer,
                                           struct caller caller)
{
	struct stack_extent extent = unwind_cached(memory, caller);
	struct frame_list list = { 0 };

	if (libunwind_walk(memory, caller, &list) && !agrees(memory, extent, list)) {
		ring_writer_send(writer, RECORD_UNWINDERS_DIFFER, NULL, 0, NULL);
		return stack_adopt_list(memory, list);
	}
	return extent;
}
#endif

__attribute__((noinline)) static struct stack_extent walk_slowly(struct stack_memory *memory,
                                                                 struct ring_writer *writer, struct caller caller)
{
	KEEP_ERRNO;
	static uint32_t complained_in_session;
	const char *problem = libunwind_problem();

	if (problem && complained_in_session != writer->session) {
		complained_in_session = writer->session;
		ring_writer_send(writer, RECORD_UNWINDER_PROBLEM, NULL, 0, problem);
	}
#if HAVE_CACHED_UNWINDER
	if (shim.welcome.unwinder == UNWINDER_VERIFY)
		return walk_and_verify(memory, writer, caller);
#endif
	return walk_with_libunwind(memory, caller);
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

uint64_t stack_capture(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
#if HAVE_CACHED_UNWINDER
	struct stack_extent extent = likely(shim.welcome.unwinder == UNWINDER_CACHED)
	                                     ? unwind_cached(memory, caller)
	                                     : walk_slowly(memory, writer, caller);
#else
	struct stack_extent extent = walk_slowly(memory, writer, caller);
#endif
	uint64_t hash = memory->known[extent.depth].hash;

	/* The recorder knows every stack that was sent, and every outer part of one. */
	if (extent.kept != extent.depth && memory->sent[hash % SENT_SLOTS] != hash)
		send_stack(memory, writer, extent);
	return hash;
}
