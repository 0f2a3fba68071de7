#include "recorder/attach/disturbance.h"

#include <sys/socket.h>

#include "common/protocol/older_systems.h"

static enum disturbance of_receiving(uint64_t flags)
{
	return flags & MSG_WAITALL ? DISTURBS_TRANSFER : DISTURBS_NOTHING;
}

static enum disturbance of_waiting(bool has_timeout)
{
	return has_timeout ? DISTURBS_TIMEOUT : DISTURBS_NOTHING;
}

enum disturbance disturbance_of(const struct target_thread *thread)
{
	const uint64_t *arguments = thread->arguments;

	switch (thread->call) {
	case -1:
		return DISTURBS_WORK;
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_vmsplice:
	case SYS_recvmmsg:
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		return DISTURBS_TRANSFER;
	case SYS_io_uring_enter: /* once it has submitted, it returns that count */
		return arguments[1] ? DISTURBS_TRANSFER : DISTURBS_TIMEOUT;
	case SYS_recvfrom:
		return of_receiving(arguments[3]);
	case SYS_recvmsg:
		return of_receiving(arguments[2]);
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		return of_waiting((int)arguments[3] > 0);
	case SYS_epoll_pwait2:
	case SYS_semtimedop:
		return of_waiting(arguments[3]);
	case SYS_rt_sigtimedwait:
		return of_waiting(arguments[2]);
	default:
		return DISTURBS_NOTHING;
	}
}
