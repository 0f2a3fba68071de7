/*
 * Captures the calling thread's stack and names it by a hash that the recorder knows.
 *
 * Unwind rules can be wrong and can lead off the running stack, so the kernel is asked before a page is first read. On
 * the thread's own stack its answer lasts. Any other, such as a coroutine's, can go away unseen. There only the *live*
 * part is read freely: the frames of the functions that are running, as far as their rules prove it. Beyond that the
 * kernel is asked each time, and the capture is *transient*: nothing that it read is remembered.
 */
#pragma once
#include "common/protocol/limits.h"
#include "preload/modules.h"
#include "preload/ring_writer.h"
#include "preload/unwind/thread_stack.h"

enum {
	SENT_SLOTS = 4096,
	STACK_PAGE_BYTES = 4096,
	READABLE_PAGE_SLOTS = 128,
	OTHER_PAGE_SLOTS = 4096,
	CHECKS_PER_FRAME = 3
};

/* A frame of the thread's last stack. Only the cached unwinder uses the checks. */
struct known_frame {
	uint64_t sp, ip, fp; /* ip is one past an address in the call instruction */
	uint64_t hash;       /* of the stack from the outermost frame to this one */
	shim_module_id module;
	uint16_t check_count; /* if checks 1 to check_count hold, the callers are still the same */
	bool needs_fp;        /* and if this is set, fp must be the same too */
};

struct stack_check {
	const uint64_t *slot;
	uint64_t value;
};

struct walked_frame {
	uint64_t sp, ip, fp, rule;
};

/* Large, but a thread touches only as much of each array as its stacks are deep. */
struct stack_memory {
	uint32_t reusable_depth; /* how many of `known` the next walk may match */
	uint32_t memo_generation;
	struct stack_memo *memo, *own_memo; /* the first is NULL while the memo is not in use */
	uint64_t memo_offers, next_taken_offer;
	struct mixed_memory *mixed; /* see mixed_stack.h */
	bool is_mixed_ready;
	_Atomic bool reads_runtime; /* so an interpreter that is ending must not unmap its frames yet */
	bool has_sent;
	bool is_transient;
	bool has_other_pages;
	uintptr_t live_end; /* during a capture off the thread's own stack, where the live part ends */
	struct thread_stack own_stack;
	uint64_t transient_slots[READABLE_PAGE_SLOTS / 64]; /* a bit for each of readable_pages */
	uint64_t readable_pages[READABLE_PAGE_SLOTS];
	uint64_t sent[SENT_SLOTS];                        /* hashes that the recorder has had from this ring */
	struct known_frame known[LIMIT_STACK_FRAMES + 2]; /* outermost first; [0] stands for the empty stack */
	struct stack_check checks[CHECKS_PER_FRAME * LIMIT_STACK_FRAMES + 1];
	struct walked_frame walked[LIMIT_STACK_FRAMES + 1]; /* innermost first */
	uint64_t other_pages[OTHER_PAGE_SLOTS];             /* of other stacks, that could be read once */
};

/* The result of a walk: the stack is known[1] to known[depth], and the first `kept` are as in the last stack. */
struct stack_extent {
	uint32_t depth, kept;
};

/* The result of a walk that only lists frames: it is in walked[0] to walked[count - 1], without rules. */
struct frame_list {
	uint32_t count;
	bool cut;
	bool lacked_rules; /* it stopped at a frame without unwind information */
};

/* Forgets what was read from the stack, and which pages can be read. */
void stack_forget_frames(struct stack_memory *memory);
/* The same, if any of that lay in this range. */
void stack_forget_range(struct stack_memory *memory, uintptr_t start, size_t size);

void stack_forget_sent(struct stack_memory *memory);

/* For a walk that fails: the caller alone. */
static inline struct frame_list stack_list_only(struct stack_memory *memory, struct caller caller)
{
	memory->walked[0] = (struct walked_frame){ .sp = (uintptr_t)caller.frame, .ip = caller.return_address };
	return (struct frame_list){ .count = 1 };
}

/* Makes a list of frames the thread's stack. */
struct stack_extent stack_adopt_list(struct stack_memory *memory, struct frame_list list);

static inline bool stack_is_own(const struct stack_memory *memory, uintptr_t address)
{
	return address - memory->own_stack.start < memory->own_stack.size;
}

bool stack_probe_page(struct stack_memory *memory, uint64_t address);

/* Whether an aligned word can be read there. */
ALWAYS_INLINE bool stack_can_read(struct stack_memory *memory, uint64_t address)
{
	/* Inverted, so that an empty entry matches nothing. The low bits stay, so that a misaligned address misses. */
	return likely(memory->readable_pages[address / STACK_PAGE_BYTES % READABLE_PAGE_SLOTS] ==
	              ~(address & ~UINT64_C(0xff8))) ||
	       stack_probe_page(memory, address);
}

/* A live frame ends at `cfa`, beyond live_end. */
void stack_extend_live(struct stack_memory *memory, uint64_t cfa);

bool stack_may_follow_far(struct stack_memory *memory, uint64_t sp, uint64_t cfa);

/* Whether to believe a frame pointer in code without unwind tables, which puts the frame between sp and cfa. */
ALWAYS_INLINE bool stack_may_follow(struct stack_memory *memory, uint64_t sp, uint64_t cfa)
{
	return cfa - sp <= STACK_PAGE_BYTES || stack_may_follow_far(memory, sp, cfa);
}

/* Returns the hash of the caller's stack, having published whatever of it the recorder may lack. */
uint64_t stack_capture(struct stack_memory *memory, struct ring_writer *writer, struct caller caller);

/* The same after stack_recall_plain() has failed. */
uint64_t stack_walk(struct stack_memory *memory, struct ring_writer *writer, struct caller caller);

/* Decides how stack_capture() works, for a new recording or once an interpreter has appeared. */
void stack_choose_method(void);

/* The parts of stack_capture(), for stacks that are made of more than native frames. */
uint64_t stack_capture_native(struct stack_memory *memory, struct ring_writer *writer, struct caller caller);
struct stack_extent stack_walk_unsent(struct stack_memory *memory, struct ring_writer *writer, struct caller caller);
bool stack_send_frames(struct ring_writer *writer, const struct known_frame *frames, struct stack_extent extent);

/* The hash that was offered after a walk of the same stack as the caller's, or NULL. */
const uint64_t *stack_recall(const struct stack_memory *memory, struct caller caller);
void stack_offer_for_recall(struct stack_memory *memory, uint64_t hash);
