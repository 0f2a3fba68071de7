#include "preload/runtimes/mixed_stack.h"

#include <string.h>

#include "preload/runtimes/go.h"
#include "preload/runtimes/python.h"
#include "preload/system.h"

enum { MERGED_SLOTS = 8192 };
enum { OUTLINE_HAS_PYTHON = 1, OUTLINE_FLAGS = 1 }; /* in the low bits of an outline's hash */

struct mixed_memory {
	uint64_t outlines[LIMIT_STACK_FRAMES + 2]; /* as far as each known frame */
	struct python_thread python;
	struct go_thread go;
	uint32_t go_count;
	struct {
		uint64_t key, hash;
	} merged[MERGED_SLOTS];
	/* The stack being merged, outermost first, in the words of a RECORD_STACK. */
	uint32_t count;
	uint64_t words[4 * LIMIT_STACK_FRAMES];
	/* The last that was sent; [0] stands for the empty stack. */
	uint32_t sent_depth;
	struct known_frame sent[LIMIT_STACK_FRAMES + 2];
};

static _Atomic bool has_runtime_frames;

void mixed_stack_notice_module(const struct link_map *map, shim_module_id id)
{
	struct elf_image image;

	if (!elf_image_open(&image, map))
		return;
	python_notice_module(&image, id);
	go_notice_module(&image, id);
	if (python.module || go_module)
		has_runtime_frames = true;
	stack_choose_method();
}

void mixed_stack_forget_module(shim_module_id id)
{
	if (python.module == id)
		python.module = 0;
	if (python.unknown_module == id)
		python.unknown_module = 0;
	if (go_module == id)
		go_module = 0;
}

void mixed_stack_describe_module(shim_module_id id, struct ring_writer *writer)
{
	if (id == python.unknown_module && !shim.welcome.native_only)
		ring_writer_send(writer, RECORD_UNKNOWN_PYTHON, NULL, 0, "");
}

bool mixed_stack_is_needed(void)
{
	return has_runtime_frames && (!shim.welcome.native_only || go_module);
}

static bool is_pythons(const struct known_frame *frame)
{
	return frame->module != 0 && frame->module == python.module && !shim.welcome.native_only;
}

/* Of the interpreter's frames, only those stay that other code has called. known[0] is in no module. */
static bool stays(const struct known_frame *frame)
{
	return !is_pythons(frame) || !python.is_whole_module || frame[-1].module != frame->module;
}

/* Returns the stack's depth. */
static uint32_t walk(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	struct stack_extent extent = stack_walk_unsent(memory, writer, caller);
	uint64_t *outlines = memory->mixed->outlines;

	for (uint32_t depth = extent.kept + 1; depth <= extent.depth; depth++) {
		const struct known_frame *frame = &memory->known[depth];
		uint64_t outline = outlines[depth - 1], flags = (outline & OUTLINE_FLAGS) | is_pythons(frame);

		if (stays(frame) || (python.needs_anchors && python_is_evaluating(frame)))
			outline = stack_hash_extend(hash_word(outline, frame->sp), frame->ip,
			                            module_key_offsets[frame->module]);
		outlines[depth] = (outline & ~(uint64_t)OUTLINE_FLAGS) | flags;
	}
	return extent.depth;
}

static uint64_t list_go_callers(struct mixed_memory *mixed, const struct known_frame *outermost)
{
	mixed->go_count = go_list_callers(&mixed->go, outermost);
	return hash_bytes(0, mixed->go.callers, mixed->go_count * sizeof(*mixed->go.callers));
}

static void add_native(struct mixed_memory *mixed, shim_module_id module, uint64_t ip)
{
	mixed->words[mixed->count++] = (uint64_t)module << FRAME_MODULE_SHIFT | (ip - 1);
}

/* Adds the Python frames that lie at this address or further out, of the `left` innermost. Returns how many remain. */
static uint32_t add_python(struct mixed_memory *mixed, struct ring_writer *writer, uint32_t left, uintptr_t sp)
{
	for (; left > 0 && mixed->python.frames[left - 1].anchor >= sp; left--) {
		uint64_t word = python_name_frame(&mixed->python, &mixed->python.frames[left - 1], writer);

		if (word)
			mixed->words[mixed->count++] = word;
	}
	return left;
}

static void merge(struct stack_memory *memory, struct ring_writer *writer, uint32_t depth)
{
	struct mixed_memory *mixed = memory->mixed;
	uint32_t python_left = mixed->python.count;

	mixed->count = 0;
	if (python_left > 0)
		python_find_anchors(&mixed->python, memory->known, depth);
	for (uint32_t left = mixed->go_count; left > 0; left--)
		add_native(mixed, go_module, mixed->go.callers[left - 1]);
	for (uint32_t i = 1; i <= depth; i++) {
		const struct known_frame *frame = &memory->known[i];

		if (!stays(frame))
			continue;
		if (i > 1)
			python_left = add_python(mixed, writer, python_left, frame[-1].sp);
		add_native(mixed, frame->module, frame->ip);
	}
	add_python(mixed, writer, python_left, 0);
}

static uint64_t send_merged(struct mixed_memory *mixed, struct ring_writer *writer)
{
	uint64_t *words = mixed->words;
	struct stack_extent extent = { .depth = mixed->count };

	if (mixed->count > LIMIT_STACK_FRAMES) {
		extent.depth = LIMIT_STACK_FRAMES + 1;
		words += mixed->count - extent.depth;
		words[0] = CUT_FRAME_ADDRESS;
	}
	uint32_t earlier_depth = mixed->sent_depth;

	mixed->sent_depth = 0;
	mixed->sent[0].hash = EMPTY_STACK_HASH;
	for (uint32_t i = 1; i <= extent.depth; i++) {
		shim_module_id module = words[i - 1] >> FRAME_MODULE_SHIFT;
		uint64_t address = words[i - 1] & FRAME_ADDRESS_MASK;
		uint64_t hash = stack_hash_extend(mixed->sent[i - 1].hash, address, module_key_offsets[module]);

		if (i <= earlier_depth && mixed->sent[i].hash == hash)
			extent.kept = i;
		mixed->sent[i] = (struct known_frame){ .ip = address + 1, .hash = hash, .module = module };
	}
	if (stack_send_frames(writer, mixed->sent, extent))
		mixed->sent_depth = extent.depth;
	return mixed->sent[extent.depth].hash;
}

/* What the thread has sent is forgotten with its ring, and what it has walked was named another way. */
COLD static bool prepare(struct stack_memory *memory)
{
	KEEP_ERRNO;
	struct mixed_memory *mixed = memory->mixed;

	if (mixed) {
		memset(mixed->merged, 0, sizeof(mixed->merged));
		memset(mixed->python.named, 0, sizeof(mixed->python.named));
		mixed->sent_depth = 0;
	} else if (!(memory->mixed = system_allocate(sizeof(*mixed)))) {
		return false;
	}
	stack_forget_frames(memory);
	memory->is_mixed_ready = true;
	return true;
}

static uint64_t find_or_send(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	struct mixed_memory *mixed = memory->mixed;
	const uint64_t *recalled = stack_recall(memory, caller);
	uint32_t depth = recalled ? 0 : walk(memory, writer, caller);
	uint64_t outline = recalled ? *recalled : mixed->outlines[depth], key = outline;
	bool is_from_go = depth > 0 && go_module && memory->known[1].module == go_module;

	mixed->python.count = mixed->go_count = 0;
	if (outline & OUTLINE_HAS_PYTHON)
		key = hash_word(key, python_list_frames(&mixed->python));
	if (is_from_go)
		key = hash_word(key, list_go_callers(mixed, &memory->known[1]));
	__typeof__(mixed->merged[0]) *slot = &mixed->merged[(key >> 8) % MERGED_SLOTS];

	if (slot->key == key && key != 0) {
		/* The memo has no room for the frame pointer that leads to Go's frames. */
		if (!recalled && !is_from_go)
			stack_offer_for_recall(memory, outline);
		return slot->hash;
	}
	merge(memory, writer, recalled ? walk(memory, writer, caller) : depth);
	slot->key = 0;
	slot->hash = send_merged(mixed, writer);
	atomic_signal_fence(memory_order_seq_cst);
	slot->key = key;
	return slot->hash;
}

uint64_t mixed_stack_capture(struct stack_memory *memory, struct ring_writer *writer, struct caller caller)
{
	if (unlikely(!memory->is_mixed_ready) && !prepare(memory))
		return stack_capture_native(memory, writer, caller);
	atomic_store_explicit(&memory->reads_runtime, true, memory_order_relaxed);
	/* Either a thread that ends the interpreter sees this store, or this thread sees that it is ending. */
	if (writer->stamped)
		atomic_thread_fence(memory_order_seq_cst);
	else
		atomic_signal_fence(memory_order_seq_cst);
	uint64_t hash = find_or_send(memory, writer, caller);

	atomic_store_explicit(&memory->reads_runtime, false, memory_order_release);
	return hash;
}
