/* What the headers of glibc 2.28 and Linux 4.18 lack. The running kernel may lack it too: check each call's result. */
#pragma once
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From 424 on, a system call has the same number on every CPU. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

enum { RET_USER_NOTIF = 0x7fc00000 }; /* SECCOMP_RET_USER_NOTIF */

static inline pid_t own_thread_id(void)
{
	return (pid_t)syscall(SYS_gettid);
}

/* Closes `first` and every higher descriptor. Safe between fork and exec. May set errno. */
void close_descriptors_from(int first);
