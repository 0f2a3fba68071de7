/*
 * Preloaded into xtrack: imitates the kernel's proc_mem.force_override, which FORCE_OVERRIDE sets to "ptrace" or
 * "never". /proc/PID/mem then respects the protection of pages, except under "ptrace" for the tracer of that very
 * thread.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The thread whose memory a descriptor is, or 0. */
static pid_t thread_of(int fd)
{
	char link[64], path[64] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) < 0 || strncmp(path, "/proc/", 6) != 0 ||
	    strcmp(strrchr(path, '/'), "/mem") != 0)
		return 0;
	*strrchr(path, '/') = '\0';
	return atoi(strrchr(path, '/') + 1);
}

static bool is_traced_by_caller(pid_t tid)
{
	char text[256];
	long tracer = 0;

	snprintf(text, sizeof(text), "/proc/%d/status", tid);

	FILE *status = fopen(text, "r");

	while (status && fgets(text, sizeof(text), status))
		if (strncmp(text, "TracerPid:", 10) == 0)
			tracer = atol(text + 10);
	if (status)
		fclose(status);
	return tracer == syscall(SYS_gettid);
}

/* The thread in whose memory the access must respect protections, or 0. */
static pid_t protected_thread(int fd)
{
	const char *mode = getenv("FORCE_OVERRIDE");
	pid_t tid = mode ? thread_of(fd) : 0;

	return tid && (strcmp(mode, "ptrace") != 0 || !is_traced_by_caller(tid)) ? tid : 0;
}

static ssize_t transfer(long call, pid_t tid, const void *data, size_t size, off_t offset)
{
	ssize_t count = syscall(call, tid, &(struct iovec){ (void *)data, size }, 1L,
	                        &(struct iovec){ (void *)offset, size }, 1L, 0L);

	if (count < 0)
		errno = EIO;
	return count;
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
	pid_t tid = protected_thread(fd);

	return tid ? transfer(SYS_process_vm_writev, tid, data, size, offset)
	           : syscall(SYS_pwrite64, fd, data, size, offset);
}

ssize_t pread(int fd, void *data, size_t size, off_t offset)
{
	ssize_t count = syscall(SYS_pread64, fd, data, size, offset);
	pid_t tid = count > 0 ? protected_thread(fd) : 0;

	return tid ? transfer(SYS_process_vm_readv, tid, data, size, offset) : count;
}
