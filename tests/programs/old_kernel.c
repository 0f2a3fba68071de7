/*
 * Runs a command as on Linux 4.18: later system calls give ENOSYS, and later madvise flags EINVAL.
 * usage: old_kernel [--no-wipe-on-fork] [--no-dont-fork] COMMAND...     (gVisor lacks the first of these two flags)
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FIRST_LATER_CALL = 424, FIRST_LATER_ADVICE = 20, NO_ADVICE = -1 };

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN_IF(comparison, value, result)                                                                           \
	BPF_JUMP(BPF_JMP | (comparison) | BPF_K, (value), 0, 1), BPF_STMT(BPF_RET | BPF_K, (result))

int main(int count, char **arguments)
{
	unsigned wipe_on_fork = NO_ADVICE, dont_fork = NO_ADVICE;

	for (arguments++; --count > 0 && arguments[0][0] == '-'; arguments++) {
		if (strcmp(arguments[0], "--no-wipe-on-fork") == 0)
			wipe_on_fork = MADV_WIPEONFORK;
		else if (strcmp(arguments[0], "--no-dont-fork") == 0)
			dont_fork = MADV_DONTFORK;
		else
			return 2;
	}

	struct sock_filter steps[] = {
		LOAD(nr),
		RETURN_IF(BPF_JGE, FIRST_LATER_CALL, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		LOAD(args[2]),
		RETURN_IF(BPF_JGE, FIRST_LATER_ADVICE, SECCOMP_RET_ERRNO | EINVAL),
		RETURN_IF(BPF_JEQ, wipe_on_fork, SECCOMP_RET_ERRNO | EINVAL),
		RETURN_IF(BPF_JEQ, dont_fork, SECCOMP_RET_ERRNO | EINVAL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };

	if (count == 0)
		return 2;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
		execvp(arguments[0], arguments);
	perror("old_kernel");
	return 127;
}
