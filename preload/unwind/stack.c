#include "preload/unwind/stack.h"

#include <string.h>

#include "preload/runtimes/mixed_stack.h"
#include "preload/system.h"
#include "preload/unwind/libunwind.h"
#include "preload/unwind/recall.h"
#if HAVE_CACHED_UNWINDER
#include "preload/unwind/cached/stack_memo.h"
#include "preload/unwind/cached/unwind_cached.h"
#endif

void stack_forget_sent(struct stack_memory *memory)
{
	if (memory->has_sent)
		memset(memory->sent, 0, sizeof(memory->sent));
	memory->has_sent = memory->is_mixed_ready = false;
}

NOINLINE static void end_transient(struct stack_memory *memory)
{
	for (size_t word = 0; word < LENGTH(memory->transient_slots); word++)
		for (uint64_t *slots = &memory->transient_slots[word]; *slots; *slots &= *slots - 1)
			memory->readable_pages[word * 64 + __builtin_ctzll(*slots)] = 0;
	memory->reusable_depth = 0;
	memory->is_transient = false;
}

void stack_forget_frames(struct stack_memory *memory)
{
	end_transient(memory);
	memset(memory->readable_pages, 0, sizeof(memory->readable_pages));
	memory->live_end = 0;
	memory->memo_generation++;
}

static uint64_t page_of(uint64_t address)
{
	return address & -(uint64_t)STACK_PAGE_BYTES;
}

/* Hashed, since the stacks of coroutines tend to lie a power of two apart. */
static uint64_t *other_page_slot(struct stack_memory *memory, uint64_t page)
{
	return &memory->other_pages[(hash_word(0, page) >> 32) % OTHER_PAGE_SLOTS];
}

void stack_forget_range(struct stack_memory *memory, uintptr_t start, size_t size)
{
	bool was_read =
		start < memory->own_stack.start + memory->own_stack.size && memory->own_stack.start < start + size;

	if (memory->has_other_pages && size / STACK_PAGE_BYTES > OTHER_PAGE_SLOTS) {
		memset(memory->other_pages, 0, sizeof(memory->other_pages));
		memory->has_other_pages = false;
		was_read = true;
	}
	for (uint64_t offset = 0; memory->has_other_pages && offset < size; offset += STACK_PAGE_BYTES) {
		uint64_t *slot = other_page_slot(memory, start + offset);

		if (*slot == start + offset) {
			*slot = 0;
			was_read = true;
		}
	}
	if (was_read)
		stack_forget_frames(memory);
}

static void begin_off_own_stack(struct stack_memory *memory, struct caller caller)
{
	memory->live_end = page_of(caller_sp(caller) - sizeof(uint64_t)) + STACK_PAGE_BYTES;
}

/* The page is still checked once, since a stale word at the top of a stack can pass for a return address. */
void stack_extend_live(struct stack_memory *memory, uint64_t cfa)
{
	uint64_t page = page_of(cfa - sizeof(uint64_t)), *slot = other_page_slot(memory, page);

	/* If only the return address is on that page, skip it: a function entered by a jump has none. */
	if (page == cfa - sizeof(uint64_t) || (*slot != page && !system_is_readable(page)))
		return;
	*slot = page;
	memory->has_other_pages = true;
	memory->live_end = page + STACK_PAGE_BYTES;
}

bool stack_probe_page(struct stack_memory *memory, uint64_t address)
{
	size_t slot = address / STACK_PAGE_BYTES % READABLE_PAGE_SLOTS;
	bool is_own = stack_is_own(memory, address);

	if (address % sizeof(uint64_t) != 0)
		return false;
	if (address >= (uintptr_t)__builtin_frame_address(0) && address < memory->live_end)
		return true;

	enum readability answer = system_probe(address);
	struct process_header *header = wiped_on_fork.header;

	if (answer == READABILITY_UNKNOWN && !is_own && header)
		header->cut_stacks = true;
	if (answer == UNREADABLE || (answer == READABILITY_UNKNOWN && !is_own))
		return false;
	if (!is_own) {
		memory->is_transient = true;
		memory->transient_slots[slot / 64] |= UINT64_C(1) << slot % 64;
	}
	memory->readable_pages[slot] = ~page_of(address);
	return true;
}

/* This may be a large frame. Or code that switches stacks has left the frame pointer in the stack that it came from. */
bool stack_may_follow_far(struct stack_memory *memory, uint64_t sp, uint64_t cfa)
{
	enum { MAX_GUESSED_FRAME_BYTES = 64 << 10 };

	if (cfa - sp > MAX_GUESSED_FRAME_BYTES || !stack_is_own(memory, sp) || !stack_is_own(memory, cfa))
		return false;
	/* A program can carve both stacks out of the thread's own, and protect one of them later. */
	memory->is_transient = true;
	return system_probe(cfa - sizeof(uint64_t)) != UNREADABLE;
}

struct stack_extent stack_adopt_list(struct stack_memory *memory, struct frame_list list)
{
	struct known_frame *frame = memory->known;

	frame->hash = EMPTY_STACK_HASH;
	if (list.cut)
		memory->walked[list.count++] = (struct walked_frame){ .sp = UINT64_MAX, .ip = CUT_FRAME_ADDRESS + 1 };
	for (uint32_t left = list.count; left > 0; left--) {
		const struct walked_frame *walked = &memory->walked[left - 1];
		uint64_t ip = walked->ip, outer_hash = frame->hash;
		shim_module_id module = modules_id_at(ip - 1);

		*++frame = (struct known_frame){ .sp = walked->sp, .ip = ip, .fp = walked->fp, .module = module };
		frame->hash = stack_hash_extend(outer_hash, ip - 1, module_key_offsets[module]);
	}
	memory->reusable_depth = 0;
	return (struct stack_extent){ list.count, 0 };
}

static bool send_frames(struct ring_writer *writer, const struct known_frame *outer, size_t count)
{
	uint64_t *word = ring_writer_begin(writer, RECORD_STACK, (1 + count) * sizeof(*word), 1 + count);

	if (!word)
		return false;
	*word++ = outer->hash;
	for (const struct known_frame *frame = outer + 1; frame <= outer + count; frame++)
		*word++ = (uint64_t)frame->module << FRAME_MODULE_SHIFT | (frame->ip - 1);
	ring_writer_publish(writer, word);
	return true;
}

bool stack_send_frames(struct ring_writer *writer, const struct known_frame *frames, struct stack_extent extent)
{
	enum { FRAMES_PER_RECORD = 512 }; /* so that a record fits a ring that cannot grow */

	for (const struct known_frame *frame = frames + extent.kept + 1; frame <= frames + extent.depth; frame++)
		if (unlikely(module_sessions[frame->module] != writer->session))
			modules_announce(frame->module, writer, true);
	ring_writer_order_after_others(writer); /* which may have announced the rest */
	for (size_t sent = extent.kept; sent < extent.depth; sent += FRAMES_PER_RECORD)
		if (!send_frames(writer, &frames[sent], MIN(extent.depth - sent, FRAMES_PER_RECORD)))
			return false;
	return true;
}

NOINLINE static void send_stack(struct stack_memory *memory, struct ring_writer *writer, struct stack_extent extent)
{
	uint64_t hash = memory->known[extent.depth].hash;

	if (!stack_send_frames(writer, memory->known, extent)) {
		stack_forget_frames(memory);
		return;
	}
	memory->sent[hash % SENT_SLOTS] = hash;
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
ALWAYS_INLINE uint64_t walk(struct stack_memory *memory, struct ring_writer *writer, struct caller caller,
                            bool is_off_own_stack)
{
	struct stack_extent extent = unwind_cached(memory, caller, is_off_own_stack);

	if (unlikely(memory->is_transient))
		end_transient(memory);
	if (make_known(memory, writer, extent))
		stack_memo_offer(memory, memory->known[extent.depth].hash);
	return memory->known[extent.depth].hash;
}

NOINLINE static uint64_t walk_own_stack(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	return walk(memory, writer, caller, false);
}

NOINLINE static uint64_t walk_other_stack(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	begin_off_own_stack(memory, caller);

	uint64_t hash = walk(memory, writer, caller, true);

	memory->live_end = 0;
	return hash;
}

ALWAYS_INLINE uint64_t walk_cached(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	return likely(stack_is_own(memory, (uintptr_t)caller.frame)) ? walk_own_stack(memory, writer, caller)
	                                                             : walk_other_stack(memory, writer, caller);
}

ALWAYS_INLINE uint64_t capture_cached(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	const struct memo_entry *entry = stack_memo_find(memory, caller);

	return entry ? entry->hash : walk_cached(memory, writer, caller);
}

/* Leaves alone what the cached unwinder remembers, since that is what is being checked. */
static uint64_t hash_of_list(const struct stack_memory *memory, struct frame_list list)
{
	uint64_t hash = list.cut ? stack_hash_extend(EMPTY_STACK_HASH, CUT_FRAME_ADDRESS, module_key_offsets[0])
	                         : EMPTY_STACK_HASH;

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

static void report_libunwind_problem(struct ring_writer *writer)
{
	static uint32_t complained_in_session;
	const char *problem = libunwind_problem();

	if (problem && complained_in_session != writer->session) {
		complained_in_session = writer->session;
		ring_writer_send(writer, RECORD_UNWINDER_PROBLEM, NULL, 0, problem);
	}
}

static uint64_t walk_with_libunwind(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	report_libunwind_problem(writer);
#if HAVE_CACHED_UNWINDER
	return capture_and_verify(memory, writer, caller);
#else
	struct frame_list list = { 0 };

	/* libunwind cannot be loaded from inside the loader, so the loader's first allocations get one frame. */
	if (!libunwind_walk(memory, caller, &list))
		list = stack_list_only(memory, caller);
	return name_list(memory, writer, list);
#endif
}

NOINLINE static uint64_t capture_with_libunwind(struct stack_memory *memory, struct ring_writer *writer,
                                                struct caller caller)
{
	KEEP_ERRNO;

	if (!stack_is_own(memory, (uintptr_t)caller.frame))
		begin_off_own_stack(memory, caller);

	uint64_t hash = walk_with_libunwind(memory, writer, caller);

	if (memory->is_transient)
		end_transient(memory);
	memory->live_end = 0;
	return hash;
}

#if HAVE_CACHED_UNWINDER
/* Until libunwind is loaded, rules come from the shim's own reader. */
ALWAYS_INLINE void prepare_rules(struct ring_writer *writer, struct caller caller)
{
	if (likely(shim.welcome.unwinder == UNWINDER_CACHED))
		return;
	if (libunwind_prepare(caller) && !mixed_stack_is_needed())
		stack_choose_method();
	report_libunwind_problem(writer);
}
#endif

uint64_t stack_capture_native(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
#if HAVE_CACHED_UNWINDER
	if (shim.welcome.unwinder != UNWINDER_VERIFY) {
		prepare_rules(writer, caller);
		return walk_cached(memory, writer, caller);
	}
#endif
	return capture_with_libunwind(memory, writer, caller);
}

static struct frame_list list_frames(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	KEEP_ERRNO;

	report_libunwind_problem(writer);
#if HAVE_CACHED_UNWINDER
	return unwind_complex(memory, caller);
#else
	struct frame_list list = { 0 };

	return libunwind_walk(memory, caller, &list) ? list : stack_list_only(memory, caller);
#endif
}

struct stack_extent stack_walk_unsent(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	bool is_off_own_stack = !stack_is_own(memory, (uintptr_t)caller.frame);
	struct stack_extent extent;

	if (shim.welcome.unwinder == UNWINDER_VERIFY)
		capture_with_libunwind(memory, writer, caller);
	if (is_off_own_stack)
		begin_off_own_stack(memory, caller);
#if HAVE_CACHED_UNWINDER
	if (likely(shim.welcome.unwinder != UNWINDER_VERIFY)) {
		prepare_rules(writer, caller);
		extent = unwind_cached(memory, caller, is_off_own_stack);
	} else
#endif
		extent = stack_adopt_list(memory, list_frames(memory, writer, caller));
	if (unlikely(memory->is_transient))
		end_transient(memory);
	memory->live_end = 0;
	return extent;
}

const uint64_t *stack_recall(const struct stack_memory *memory UNUSED, struct caller caller UNUSED)
{
#if HAVE_CACHED_UNWINDER
	const struct memo_entry *entry =
		shim.welcome.unwinder != UNWINDER_VERIFY ? stack_memo_find(memory, caller) : NULL;

	if (entry)
		return &entry->hash;
#endif
	return NULL;
}

void stack_offer_for_recall(struct stack_memory *memory UNUSED, uint64_t hash UNUSED)
{
#if HAVE_CACHED_UNWINDER
	if (shim.welcome.unwinder != UNWINDER_VERIFY)
		stack_memo_offer(memory, hash);
#endif
}

void stack_choose_method(void)
{
	bool has_rules = shim.welcome.unwinder == UNWINDER_CACHED ||
	                 (shim.welcome.unwinder == UNWINDER_LIBUNWIND && libunwind_is_ready());

	shim.has_plain_stacks = has_rules && !mixed_stack_is_needed();
	/* Another thread may have noticed an interpreter meanwhile. */
	if (mixed_stack_is_needed())
		shim.has_plain_stacks = false;
}

uint64_t stack_walk(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
#if HAVE_CACHED_UNWINDER
	if (likely(atomic_load_explicit(&shim.has_plain_stacks, memory_order_relaxed)))
		return walk_cached(memory, writer, caller);
#endif
	return mixed_stack_is_needed() ? mixed_stack_capture(memory, writer, caller)
	                               : stack_capture_native(memory, writer, caller);
}

uint64_t stack_capture(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	const uint64_t *hash = stack_recall_plain(memory, caller);

	return hash ? *hash : stack_walk(memory, writer, caller);
}
