#include "recorder/attach/restarted_call.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>

enum { CLOCK_COUNT = 16, SECOND_NS = 1000000000 };

static bool is_time(const struct target *target, uint64_t address)
{
	struct timespec time;

	return target_read(target, address, &time, sizeof(time)) && time.tv_sec >= 0 &&
	       (unsigned long)time.tv_nsec < SECOND_NS;
}

static bool fits_futex(const struct target *target, const uint64_t *arguments)
{
	int command = (int)arguments[1] & FUTEX_CMD_MASK;
	uint32_t word;

	return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && is_time(target, arguments[3]) &&
	       target_read(target, arguments[0], &word, sizeof(word));
}

static bool fits_clock_nanosleep(const struct target *target, const uint64_t *arguments)
{
	return arguments[0] < CLOCK_COUNT && (int)arguments[1] == 0 && is_time(target, arguments[2]);
}

#ifdef SYS_poll
/* From 2.41 on, glibc makes all its cancellable calls in one place, with 0 for each unused argument. */
static bool fits_poll(const struct target *target, const uint64_t *arguments)
{
	struct pollfd last;

	if (arguments[3] != 0 || arguments[4] != 0 || arguments[5] != 0)
		return false;
	return arguments[1] == 0
	               ? arguments[0] == 0
	               : target_read(target, arguments[0] + (arguments[1] - 1) * sizeof(last), &last, sizeof(last));
}
#endif

long restarted_call_guess(const struct target *target, const uint64_t arguments[6])
{
	if (fits_futex(target, arguments))
		return SYS_futex;
	if (fits_clock_nanosleep(target, arguments))
		return SYS_clock_nanosleep;
#ifdef SYS_poll
	if (fits_poll(target, arguments))
		return SYS_poll;
#endif
	return is_time(target, arguments[0]) ? SYS_nanosleep : SYS_restart_syscall;
}
