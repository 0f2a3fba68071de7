#include "recorder/inject/safe_point.h"

#include <string.h>

#include "recorder/inject/backtrace.h"

enum { SIGNAL_RETURN_BYTES = 9, STACK_TOP_BYTES = 4096, MAX_SCANNED_BYTES = 8 << 20 };

static const char IN_SIGNAL_HANDLER[] = "is in a signal handler";

static enum image_role role_at(const struct atlas *atlas, uint64_t code)
{
	const struct image *image = atlas_image_at(atlas, code);

	return image ? image->role : IMAGE_OTHER;
}

/*
 * Most of libc has no names, and malloc leaves no named frame when it jumps to a helper. So libc is safe only where it
 * waits, or in a function such as memcpy that the program called directly and that has no frame.
 */
static bool is_busy_in_libc(const struct ptracee *tracee, const struct atlas *atlas, const struct backtrace *trace)
{
	const struct backtrace_frame *frames = trace->frames.items;

	if (tracee->was_waiting || role_at(atlas, frames[0].code) != IMAGE_LIBC)
		return false;
	return trace->frames.count < 2 || role_at(atlas, frames[1].code) == IMAGE_LIBC ||
	       frames[1].stack != frames[0].stack + sizeof(uint64_t);
}

/* 0 unless the stack bears the unwinder out. */
static uint64_t return_address_slot(const struct atlas *atlas, const struct backtrace_frame *caller)
{
	uint64_t slot = caller->stack - sizeof(slot), value;

	return target_read(atlas->target, slot, &value, sizeof(value)) && value == caller->code + 1 ? slot : 0;
}

static const char *obstacle_in_frames(const struct ptracee *tracee, const struct atlas *atlas,
                                      const struct backtrace *trace, uint64_t *way_out)
{
	const struct backtrace_frame *allocator = NULL;

	if (trace->in_signal_handler || tracee->registers.rip - atlas->libc.signal_return < SIGNAL_RETURN_BYTES)
		return IN_SIGNAL_HANDLER;
	vec_for(frame, &trace->frames) {
		if (role_at(atlas, frame->code) == IMAGE_LOADER)
			return "is in the dynamic loader, or in a constructor that it called";
		if (atlas_is_locking_code(atlas, frame->code))
			return "is in fork, exit or another function of the C library that holds a lock";
		if (atlas_is_allocator_code(atlas, frame->code))
			allocator = frame;
	}
	if (allocator && allocator != vec_last(&trace->frames) && !tracee->was_waiting)
		*way_out = return_address_slot(atlas, allocator + 1);
	if (allocator)
		return "is in the allocator";
	if (is_busy_in_libc(tracee, atlas, trace))
		return "is busy in the C library";
	return ptracee_in_restartable_sequence(tracee) ? "is in a restartable sequence" : NULL;
}

/* The stack of a coroutine may lie in the heap, where nothing tells how far down it goes. */
static bool has_known_extent(const struct writable_area *area, const struct ptracee *tracee,
                             const struct backtrace *trace)
{
	const struct user_regs_struct *registers = &tracee->registers;
	bool is_thread_stack = span_holds((struct span){ registers->rsp, area->span.end }, registers->fs_base);
	bool fills_mapping = area->has_guard && area->span.end - vec_last(&trace->frames)->stack <= STACK_TOP_BYTES;

	return area->is_main_stack || is_thread_stack || fills_mapping;
}

static bool has_thread_storage(const struct ptracee *tracee)
{
	uint64_t self;

	return target_read(tracee->target, tracee->registers.fs_base, &self, sizeof(self)) &&
	       self == tracee->registers.fs_base;
}

/* For the part of a stack that cannot be unwound. It may also find the remains of a handler that has returned. */
static bool holds_signal_frame(const struct atlas *atlas, struct span stack)
{
	size_t size = MIN(stack.end - stack.start, MAX_SCANNED_BYTES);
	char *bytes = xcalloc(size + 1, 1);
	bool found = !target_read(atlas->target, stack.start, bytes, size) ||
	             memmem(bytes, size, &atlas->libc.signal_return, sizeof(atlas->libc.signal_return));

	free(bytes);
	return found;
}

static const char *obstacle_out_of_sight(const struct ptracee *tracee, const struct atlas *atlas,
                                         const struct backtrace *trace, const struct writable_area *area,
                                         bool accept_doubt)
{
	/* Parts of such an allocator may be inlined into the program, but those parts do not wait. */
	if (!accept_doubt && !tracee->was_waiting && atlas_has_role(atlas, IMAGE_PROGRAM_WITH_ALLOCATOR))
		return "may be in the program's own allocator";
	if (trace->is_complete)
		return NULL;
	if (!accept_doubt || atlas_loader_is_busy(atlas))
		return "runs code that has no unwind tables";

	struct span unseen = { vec_last(&trace->frames)->stack, area->span.end };

	return !span_holds(area->span, unseen.start) || holds_signal_frame(atlas, unseen) ? IN_SIGNAL_HANDLER : NULL;
}

static const char *find_obstacle(const struct ptracee *tracee, const struct atlas *atlas, const struct backtrace *trace,
                                 bool accept_doubt, struct verdict *verdict)
{
	const struct writable_area *area = atlas_area_at(atlas, tracee->registers.rsp);
	const char *obstacle = obstacle_in_frames(tracee, atlas, trace, &verdict->way_out);

	if (obstacle)
		return obstacle;
	if (!has_thread_storage(tracee))
		return "was not started by the C library";
	if (!area || !has_known_extent(area, tracee, trace))
		return "is on a stack of unknown size, such as a coroutine's";
	/* The kernel grows the main stack as far as it may, and then refuses our write. */
	verdict->stack_floor = area->is_main_stack ? 0 : area->span.start;
	return obstacle_out_of_sight(tracee, atlas, trace, area, accept_doubt);
}

struct verdict safe_point_judge(const struct ptracee *tracee, const struct atlas *atlas, bool accept_doubt)
{
	struct backtrace trace = { 0 };
	struct verdict verdict = { 0 };

	backtrace_take(&trace, atlas, &tracee->registers);
	verdict.obstacle = find_obstacle(tracee, atlas, &trace, accept_doubt, &verdict);
	vec_free(&trace.frames);
	return verdict;
}
