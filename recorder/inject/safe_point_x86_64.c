#include "recorder/inject/safe_point.h"

#include <signal.h>

/*
 * The stack of a coroutine may lie in the heap, where nothing tells how far down it goes. glibc puts a thread's
 * descriptor at the top of its stack. The main thread's is elsewhere, and may share a mapping with anything.
 */
static bool has_known_extent(const struct writable_area *area, const struct ptracee *tracee)
{
	struct span above = { tracee->registers.rsp, area->span.end };

	return area->is_main_stack || (span_holds(above, tracee->registers.fs_base) &&
	                               (tracee->tid != tracee->target->pid || area->has_guard));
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

struct verdict safe_point_judge(const struct ptracee *tracee, const struct atlas *atlas)
{
	const struct writable_area *area = atlas_area_at(atlas, tracee->registers.rsp);

	if (ptracee_in_restartable_sequence(tracee))
		return (struct verdict){ .obstacle = "is in a restartable sequence" };
	if (is_in_shim(tracee, atlas))
		return (struct verdict){ .obstacle = "is in xtrack's library" };
	if (!has_thread_storage(tracee))
		return (struct verdict){ .obstacle = "was not started by the C library" };
	if (!area || !has_known_extent(area, tracee))
		return (struct verdict){ .obstacle = "is on a stack of unknown size, such as a coroutine's" };
	/* The kernel grows the main stack as far as it may, and then refuses our write. */
	return (struct verdict){ .stack_floor = area->is_main_stack ? 0 : area->span.start };
}
