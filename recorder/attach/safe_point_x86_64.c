#include "recorder/attach/safe_point.h"

#include <signal.h>
#include <string.h>

enum { DESCRIPTOR_WORDS = 256, MAX_DESCRIPTOR_BYTES = 8 << 10, RED_ZONE_BYTES = 128, SPARE_BYTES = 16 << 10 };
enum { MAX_GROWTH_BYTES = 64 << 20 };

/*
 * The stack that glibc gave the thread, or nothing. The descriptor lies at its top and holds its start, its size and
 * that of its guard. They are known by that, wherever a release keeps them.
 */
static struct span stack_of_thread(const struct ptracee *tracee)
{
	uint64_t self = tracee->registers.fs_base, words[DESCRIPTOR_WORDS];

	if (!target_read(tracee->target, self, words, sizeof(words)))
		return (struct span){ 0 };
	for (size_t i = DESCRIPTOR_WORDS - 2; i > 0; i--) {
		uint64_t start = words[i - 1], size = words[i], guard = words[i + 1];

		if (start >= MAX_DESCRIPTOR_BYTES && start < self && size >= MAX_DESCRIPTOR_BYTES &&
		    size - (self - start) < MAX_DESCRIPTOR_BYTES)
			return (struct span){ start + guard, self };
	}
	return (struct span){ 0 };
}

static bool has_thread_storage(const struct ptracee *tracee)
{
	uint64_t self;

	return target_read(tracee->target, tracee->registers.fs_base, &self, sizeof(self)) &&
	       self == tracee->registers.fs_base;
}

/* Wherever the shim must not be entered again, it blocks even the two signals that glibc keeps a program from blocking.
 */
static bool is_in_shim(const struct ptracee *tracee, const struct atlas *atlas)
{
	const uint64_t glibcs_signals = UINT64_C(3) << (__SIGRTMIN - 1);

	return atlas->shim_entry && (span_holds(atlas->shim_code, tracee->registers.rip) ||
	                             (tracee->signal_mask & glibcs_signals) == glibcs_signals);
}

/*
 * A coroutine's stack may lie in the heap, where nothing tells how far down it goes. So the far end of the thread's own
 * stack is used, if that has never been reached.
 */
static struct verdict use_bottom_of(const struct ptracee *tracee, struct span stack)
{
	static const char zeroes[SPARE_BYTES];
	char bottom[SPARE_BYTES];

	if (stack.start + SPARE_BYTES > stack.end || !target_read(tracee->target, stack.start, bottom, SPARE_BYTES) ||
	    memcmp(bottom, zeroes, SPARE_BYTES) != 0)
		return (struct verdict){ .obstacle = "is on a stack of unknown size, such as a coroutine's" };
	return (struct verdict){ .room = { { stack.start, stack.start + SPARE_BYTES }, .is_zeroed = true } };
}

struct verdict safe_point_judge(const struct ptracee *tracee, const struct atlas *atlas)
{
	if (ptracee_in_restartable_sequence(tracee))
		return (struct verdict){ .obstacle = "is in a restartable sequence" };
	if (is_in_shim(tracee, atlas))
		return (struct verdict){ .obstacle = "is in xtrack's library" };
	if (!has_thread_storage(tracee))
		return (struct verdict){ .obstacle = "was not started by the C library" };

	uint64_t in_use = tracee->registers.rsp - RED_ZONE_BYTES;

	/* The kernel grows the main stack as far as it may, and then refuses our write. */
	if (span_holds(atlas->main_stack, tracee->registers.rsp))
		return (struct verdict){ .room.span = { 0, in_use } };

	struct span stack = stack_of_thread(tracee);

	if (span_holds(stack, tracee->registers.rsp))
		return (struct verdict){ .room.span = { stack.start, in_use } };
	if (stack.end || tracee->tid != tracee->target->pid)
		return use_bottom_of(tracee, stack);
	/* The main stack may have grown since the atlas was read, and then its old end is in use. */
	if (atlas->main_stack.start - tracee->registers.rsp < MAX_GROWTH_BYTES)
		return (struct verdict){ .obstacle = "has a stack that is growing" };

	struct verdict verdict = use_bottom_of(tracee, atlas->main_stack);

	stack = (struct span){ atlas->main_stack.start - SPARE_BYTES, atlas->main_stack.end };
	return verdict.obstacle ? use_bottom_of(tracee, stack) : verdict;
}
