#include "recorder/attach/disturbance.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include "common/base/safe_open.h"
#include "common/protocol/older_systems.h"
#include "recorder/attach/target.h"

enum {
	CONSOLE_MAJOR = 4,
	CONSOLES = 64,
	TTY_ALIAS_MAJOR = 5,
	PTY_MASTER_MINOR = 2,
	FIRST_PTY_MAJOR = 136,
	PTY_MAJORS = 8
};

static enum disturbance of_waiting(bool has_timeout)
{
	return has_timeout ? DISTURBS_TIMEOUT : DISTURBS_NOTHING;
}

static enum disturbance of_socket(int fd)
{
	int minimum;
	struct timeval timeout;

	if (getsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &minimum, &(socklen_t){ sizeof(minimum) }) != 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){ sizeof(timeout) }) != 0)
		return DISTURBS_UNKNOWN;
	return minimum > 1 ? DISTURBS_TRANSFER : of_waiting(timeout.tv_sec || timeout.tv_usec);
}

static enum disturbance of_terminal(int fd)
{
	struct termios modes;

	if (tcgetattr(fd, &modes) != 0)
		return DISTURBS_UNKNOWN;
	if (modes.c_lflag & ICANON)
		return DISTURBS_NOTHING;
	return modes.c_cc[VMIN] > 1 ? DISTURBS_TRANSFER : of_waiting(modes.c_cc[VMIN] == 0);
}

/* Opening one of these again changes nothing, which is not so of a serial line. */
static bool is_virtual_terminal(const struct statx *file)
{
	return S_ISCHR(file->stx_mode) && (file->stx_rdev_major - FIRST_PTY_MAJOR < PTY_MAJORS ||
	                                   (file->stx_rdev_major == CONSOLE_MAJOR && file->stx_rdev_minor < CONSOLES));
}

/* The master of a pseudo-terminal shows its slave's modes, but has no minimum itself. */
static bool is_terminal(const struct statx *file)
{
	char class_entry[64];

	if (!S_ISCHR(file->stx_mode))
		return false;
	if (file->stx_rdev_major == TTY_ALIAS_MAJOR)
		return file->stx_rdev_minor != PTY_MASTER_MINOR;
	snprintf(class_entry, sizeof(class_entry), "/sys/dev/char/%u:%u/subsystem/ptmx", file->stx_rdev_major,
	         file->stx_rdev_minor);
	return is_virtual_terminal(file) || access(class_entry, F_OK) == 0;
}

/* A socket's SO_RCVLOWAT or a terminal's VMIN keeps a read waiting although it has taken some bytes. */
static enum disturbance of_reading(const struct target *target, const struct target_thread *thread)
{
	int their_fd = (int)thread->arguments[0];
	struct statx file;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/fd/%d", target->pid, thread->tid, their_fd);
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0)
		return DISTURBS_UNKNOWN;
	if (!S_ISSOCK(file.stx_mode) && !is_terminal(&file))
		return DISTURBS_NOTHING;

	AUTO_CLOSE int fd = target_take_descriptor(target, thread->tid, their_fd);

	if (fd < 0 && is_virtual_terminal(&file))
		fd = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return DISTURBS_UNKNOWN;
	return S_ISSOCK(file.stx_mode) ? of_socket(fd) : of_terminal(fd);
}

static enum disturbance of_receiving(const struct target *target, const struct target_thread *thread, uint64_t flags)
{
	return flags & MSG_WAITALL ? DISTURBS_TRANSFER : of_reading(target, thread);
}

enum disturbance disturbance_of(const struct target *target, const struct target_thread *thread)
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
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		return DISTURBS_TRANSFER;
	case SYS_io_uring_enter: /* once it has submitted, it returns that count */
		return arguments[1] ? DISTURBS_TRANSFER : DISTURBS_TIMEOUT;
	case SYS_read:
		return arguments[2] > 1 ? of_reading(target, thread) : DISTURBS_NOTHING;
	case SYS_readv:
	case SYS_preadv2:
		return of_reading(target, thread);
	case SYS_recvmmsg: /* unless it waits for the first message only, it may have some */
		return arguments[2] > 1 && !(arguments[3] & MSG_WAITFORONE)
		               ? DISTURBS_TRANSFER
		               : of_receiving(target, thread, arguments[3]);
	case SYS_recvfrom:
		return of_receiving(target, thread, arguments[3]);
	case SYS_recvmsg:
		return of_receiving(target, thread, arguments[2]);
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
