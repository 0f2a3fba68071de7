#include "recorder/attach/safe_point.h"

#include <signal.h>
#include <string.h>

#include "common/protocol/arch/cpu.h"

enum { MIN_STACK_BYTES = 8 << 10, SPARE_BYTES = 16 << 10 };
enum { MAX_GROWTH_BYTES = 64 << 20 };

/*
 * The stack that glibc gave the thread, or nothing. The descriptor lies near its top and holds its start, its size and
 * that of its guard. It is searched for such a triple, which comes after the thread-specific values.
 */
static struct address_range stack_of_thread(const struct stopped_thread *stopped, uint64_t self)
{
	uint64_t words[THREAD_DESCRIPTOR_WORDS];

	if (!target_read(stopped->target, self, words, sizeof(words)))
		return (struct address_range){ 0 };
	for (size_t i = THREAD_DESCRIPTOR_WORDS - 2; i > SPECIFIC_TABLE_AT / sizeof(*words); i--) {
		uint64_t start = words[i - 1], size = words[i], guard = words[i + 1];

		if (start >= MIN_STACK_BYTES && start < self && size >= MIN_STACK_BYTES &&
		    size - (self - start) < MAX_BYTES_ABOVE_DESCRIPTOR)
			return (struct address_range){ start + guard, self };
	}
	return (struct address_range){ 0 };
}

/* Where the shim must not be re-entered it blocks the signals of glibc. */
static bool is_in_shim(const struct stopped_thread *stopped, const struct target_map *map)
{
	return map->shim_entry &&
	       (address_range_holds(map->shim_code, registers_position(&stopped->interruption.registers).ip) ||
	        (stopped->signal_mask & SIGNALS_OF_GLIBC) == SIGNALS_OF_GLIBC);
}

/*
 * A coroutine's stack may lie in the heap, where nothing tells how far down it goes. So the far end of the thread's own
 * stack is used, if that has never been reached.
 */
static struct verdict use_bottom_of(const struct stopped_thread *stopped, struct address_range stack)
{
	static const char zeroes[SPARE_BYTES];
	char bottom[SPARE_BYTES];

	if (stack.start + SPARE_BYTES > stack.end || !target_read(stopped->target, stack.start, bottom, SPARE_BYTES) ||
	    memcmp(bottom, zeroes, SPARE_BYTES) != 0)
		return (struct verdict){ .obstacle = "is on a stack of unknown size, such as a coroutine's" };
	return (struct verdict){ .room = { { stack.start, stack.start + SPARE_BYTES }, .is_zeroed = true } };
}

struct verdict safe_point_judge(const struct stopped_thread *stopped, const struct target_map *map)
{
	struct thread_position position = registers_position(&stopped->interruption.registers);
	uint64_t descriptor = libc_thread_descriptor(
		target_map_libc(map), registers_thread_pointer(stopped->tid, &stopped->interruption.registers));
	const char *obstacle = registers_obstacle(stopped->tid);

	if (obstacle)
		return (struct verdict){ .obstacle = obstacle };
	if (stopped_thread_in_restartable_sequence(stopped))
		return (struct verdict){ .obstacle = "is in a restartable sequence" };
	if (is_in_shim(stopped, map))
		return (struct verdict){ .obstacle = "is in xtrack's library" };
	if (!descriptor)
		return (struct verdict){ .obstacle = "was not started by the C library" };
	/* The kernel grows the main stack as far as it may, and then refuses our write. */
	if (address_range_holds(map->main_stack, position.sp))
		return (struct verdict){ .room.range = { 0, position.lowest_used } };

	struct address_range stack = stack_of_thread(stopped, descriptor);

	if (address_range_holds(stack, position.sp))
		return (struct verdict){ .room.range = { stack.start, position.lowest_used } };
	if (stack.end || stopped->tid != stopped->target->pid)
		return use_bottom_of(stopped, stack);
	/* The main stack may have grown since the map was read, and then its old end is in use. */
	if (map->main_stack.start - position.sp < MAX_GROWTH_BYTES)
		return (struct verdict){ .obstacle = "has a stack that is growing" };

	struct verdict verdict = use_bottom_of(stopped, map->main_stack);

	stack = (struct address_range){ map->main_stack.start - SPARE_BYTES, map->main_stack.end };
	return verdict.obstacle ? use_bottom_of(stopped, stack) : verdict;
}
