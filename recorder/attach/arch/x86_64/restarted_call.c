#include "recorder/attach/arch/cpu.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>

enum { SYSCALL_BYTES = 2, MOVE_TO_EAX = 0xb8, CLOCK_COUNT = 16, SECOND_NS = 1000000000 };

static bool is_time(const struct target *target, uint64_t address)
{
	struct timespec time;

	return target_read(target, address, &time, sizeof(time)) && time.tv_sec >= 0 &&
	       (unsigned long)time.tv_nsec < SECOND_NS;
}

static bool fits_futex(const struct target *target, const struct user_regs_struct *call)
{
	int command = (int)call->rsi & FUTEX_CMD_MASK;
	uint32_t word;

	return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && is_time(target, call->r10) &&
	       target_read(target, call->rdi, &word, sizeof(word));
}

static bool fits_clock_nanosleep(const struct target *target, const struct user_regs_struct *call)
{
	return call->rdi < CLOCK_COUNT && (int)call->rsi == 0 && is_time(target, call->rdx);
}

static bool fits_poll(const struct target *target, const struct user_regs_struct *call)
{
	struct pollfd last;

	if (call->r10 != 0 || call->r8 != 0 || call->r9 != 0)
		return false;
	return call->rsi == 0 ? call->rdi == 0
	                      : target_read(target, call->rdi + (call->rsi - 1) * sizeof(last), &last, sizeof(last));
}

/*
 * Most code loads the number right before the call. From 2.41 on, glibc makes all its cancellable calls in one place,
 * with 0 for each unused argument. The arguments then tell which of its three restartable calls it is.
 */
long restarted_call(const struct target *target, const struct user_regs_struct *registers)
{
	struct __attribute__((packed)) {
		uint8_t opcode;
		uint32_t number;
	} load;

	if (registers->orig_rax != SYS_restart_syscall)
		return (long)registers->orig_rax;
	if (target_read(target, registers->rip - SYSCALL_BYTES - sizeof(load), &load, sizeof(load)) &&
	    load.opcode == MOVE_TO_EAX &&
	    (load.number == SYS_futex || load.number == SYS_poll || load.number == SYS_nanosleep ||
	     load.number == SYS_clock_nanosleep))
		return load.number;
	if (fits_futex(target, registers))
		return SYS_futex;
	if (fits_clock_nanosleep(target, registers))
		return SYS_clock_nanosleep;
	return fits_poll(target, registers) ? SYS_poll : SYS_restart_syscall;
}
