#include "common/protocol/ring.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

bool futex_wait(_Atomic uint32_t *word, uint32_t value, uint32_t timeout_us)
{
	struct timespec timeout = { timeout_us / 1000000, timeout_us % 1000000 * 1000L };

	return syscall(SYS_futex, word, FUTEX_WAIT, value, &timeout, NULL, 0) == 0 || errno == EAGAIN ||
	       errno == ETIMEDOUT || errno == EINTR;
}

void futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void shared_control_wake_recorder(struct shared_control *control)
{
	/* seq_cst: pairs with the store in wakeup_arm(), so either it sees our records or we see that it sleeps. */
	if (atomic_exchange(&control->asleep, 0))
		futex_wake(&control->asleep);
}

struct ring *ring_remap(struct ring *ring, size_t old_bytes, size_t new_bytes)
{
	void *moved = (void *)syscall(SYS_mremap, ring, old_bytes, new_bytes, MREMAP_MAYMOVE, NULL);

	return moved == MAP_FAILED ? NULL : moved;
}

/* Moves a one-page mapping `distance` bytes on in its file, never needing more than two pages. NULL on failure. */
static void *advance_mapping(char *at, size_t distance)
{
	size_t page = getpagesize();

	for (; distance > 0; distance -= page, at += page) {
		char *pair = (char *)ring_remap((struct ring *)at, page, 2 * page);

		syscall(SYS_munmap, pair ? pair : at, page);
		if (!pair)
			return NULL;
		at = pair;
	}
	return at;
}

struct ring *ring_map_next(void **next_ring_page, size_t stride, size_t bytes)
{
	size_t page = getpagesize();
	char *span = *next_ring_page ? (char *)ring_remap(*next_ring_page, page, stride + page) : NULL;

	if (span) {
		/* Cutting out the middle leaves this ring at one end and the next one's first page at the other. */
		if (bytes < stride)
			syscall(SYS_munmap, span + bytes, stride - bytes);
		*next_ring_page = span + stride;
	} else if (*next_ring_page && (span = (char *)ring_remap(*next_ring_page, page, bytes + page))) {
		*next_ring_page = advance_mapping(span + bytes, stride - bytes);
	}
	return (struct ring *)span;
}
