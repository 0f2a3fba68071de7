#include "common/protocol/shim_calls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* clang-format off */
#define CALL(name, stages, ...) { #name, SYS_##name, stages, false, { __VA_ARGS__ } }
#define ESSENTIAL_CALL(name, stages, ...) { #name, SYS_##name, stages, true, { __VA_ARGS__ } }

const struct shim_call shim_calls[] = {
	CALL(futex, CALLS_RUNNING, 0, FUTEX_WAIT),
	CALL(futex, CALLS_RUNNING, 0, FUTEX_WAIT_PRIVATE),
	CALL(futex, CALLS_RUNNING, 0, FUTEX_WAKE),
	ESSENTIAL_CALL(mmap, CALLS_RUNNING, 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1),
	ESSENTIAL_CALL(mmap, CALLS_JOINING, 0, 0, PROT_READ | PROT_WRITE, MAP_SHARED),
	ESSENTIAL_CALL(mremap, CALLS_RUNNING | CALLS_JOINING, 0, 0, 0, MREMAP_MAYMOVE),
	CALL(munmap, CALLS_RUNNING, 0),
	CALL(madvise, CALLS_RUNNING, 0, 0, MADV_NOHUGEPAGE),
	ESSENTIAL_CALL(madvise, CALLS_RUNNING | CALLS_JOINING, 0, 0, MADV_DONTFORK),
	CALL(madvise, CALLS_JOINING, 0, 0, MADV_DONTDUMP),
	CALL(rt_sigprocmask, CALLS_RUNNING, SIG_BLOCK, 0, 0, sizeof(uint64_t)),
	CALL(rt_sigprocmask, CALLS_RUNNING, SIG_SETMASK, 0, 0, sizeof(uint64_t)),
	CALL(prctl, CALLS_RUNNING, PR_GET_NAME),
	CALL(prctl, CALLS_STARTING, PR_GET_NO_NEW_PRIVS),
	CALL(tgkill, CALLS_RUNNING, 0),
	ESSENTIAL_CALL(getpid, CALLS_RUNNING | CALLS_JOINING, 0),
	CALL(gettid, CALLS_RUNNING, 0),
	CALL(newfstatat, CALLS_RUNNING | CALLS_STARTING, AT_FDCWD),
	CALL(sigaltstack, CALLS_RUNNING, 0),
	CALL(clock_gettime, CALLS_RUNNING, CLOCK_MONOTONIC),
	ESSENTIAL_CALL(socket, CALLS_JOINING | CALLS_STARTING, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC),
	ESSENTIAL_CALL(connect, CALLS_JOINING | CALLS_STARTING, 0),
	ESSENTIAL_CALL(getsockopt, CALLS_JOINING | CALLS_STARTING, 0, SOL_SOCKET, SO_PEERCRED),
	CALL(geteuid, CALLS_JOINING, 0),
	ESSENTIAL_CALL(geteuid, CALLS_STARTING, 0),
	ESSENTIAL_CALL(sendto, CALLS_JOINING | CALLS_STARTING, 0, 0, 0, MSG_NOSIGNAL),
	ESSENTIAL_CALL(recvmsg, CALLS_JOINING, 0, 0, MSG_CMSG_CLOEXEC),
	ESSENTIAL_CALL(close, CALLS_JOINING | CALLS_STARTING, 0),
	CALL(brk, CALLS_JOINING, 0),
	CALL(prlimit64, CALLS_STARTING, 0, RLIMIT_STACK),
	CALL(mprotect, CALLS_STARTING, 0, 0, PROT_READ | PROT_WRITE),
	CALL(openat, CALLS_STARTING, AT_FDCWD, 0, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY),
	CALL(pread64, CALLS_STARTING, 0),
	ESSENTIAL_CALL(faccessat, CALLS_STARTING, AT_FDCWD, 0, R_OK),
	ESSENTIAL_CALL(getuid, CALLS_STARTING, 0),
	ESSENTIAL_CALL(getgid, CALLS_STARTING, 0),
	ESSENTIAL_CALL(getegid, CALLS_STARTING, 0),
	CALL(getxattr, CALLS_STARTING, 0),
	CALL(statfs, CALLS_STARTING, 0),
	CALL(munlock, CALLS_UNLOCKING, 0),
	CALL(fcntl, CALLS_SHARING, 0, F_GET_SEALS),
	CALL(shmctl, CALLS_SHARING, 0, IPC_STAT),
	{ 0 },
};
/* clang-format on */
