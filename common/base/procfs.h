/*
 * Reading /proc/PID. Once a process's main thread has exited, the kernel shows its memory, descriptors and command
 * line only under the other threads, so everything here falls back to one that lives. Failures set errno.
 */
#pragma once
#include <stdio.h>
#include <sys/types.h>

#include "common/base/memory.h"

typedef VEC(pid_t) pid_list;
typedef pid_list descriptor_list; /* both hold ints */

/* A process id as a user types it, or 0. */
pid_t procfs_parse_pid(const char *text);

/* The pid itself while its main thread lives, else another of its threads; 0 if none is left. */
pid_t procfs_live_task(pid_t pid);

/* Opens a file such as "maps" or "exe", close-on-exec, or returns -1. */
int procfs_open(pid_t pid, const char *name, int flags);
int procfs_open_thread(pid_t pid, pid_t tid, const char *name, int flags);

/* The whole file with a NUL added, or NULL. The caller frees it. `size` is optional. */
char *procfs_read(pid_t pid, const char *name, size_t *size);

/* The same for a file of one thread. */
char *procfs_read_thread(pid_t pid, pid_t tid, const char *name);

/* Each adds to its list. */
void procfs_list_processes(pid_list *pids);
bool procfs_list_threads(pid_t pid, pid_list *tids);
void procfs_list_children(pid_t pid, pid_list *children);
void procfs_list_own_descriptors(descriptor_list *fds);

/* What follows "FIELD:" and its blanks in a text such as `status`; "" if there is no such line, or no text. */
const char *procfs_field(const char *text, const char *field);

/* The first decimal number of a line of `status`, such as "PPid", "Uid" or "VmHWM". One in kB comes back in bytes. */
bool procfs_status_number(pid_t pid, const char *field, uint64_t *value);

struct procfs_stat {
	char state; /* as ps shows it; 0 if the file cannot be read */
	long threads, exit_code;
	long started_ticks; /* since the system started */
};

/* Of one thread, with no fallback. It does not allocate. */
struct procfs_stat procfs_read_stat(pid_t pid, pid_t tid);

/* When it started, to the second; 0 if that cannot be read. */
uint64_t procfs_started_unix_s(pid_t pid);

/* The system call in which a thread is blocked, or -1. */
long procfs_blocking_call(pid_t pid, pid_t tid, uint64_t arguments[6]);

/* The mount through which one of our descriptors was opened, or 0. statx() tells it only from Linux 5.8 on. */
uint64_t procfs_mount_id(int fd);

/* kernel.yama.ptrace_scope, or 0 without Yama. */
int procfs_ptrace_scope(void);

/* The arguments joined by spaces, or NULL. It may hold any byte. The caller frees it. */
char *procfs_command_line(pid_t pid);

/* Samples the RSS with one system call. It starts as { .pid = pid }, and holds a descriptor from the first read on. */
struct rss_reader {
	pid_t pid;
	int fd;
	bool is_open;
};

/* False once the process has no memory left. */
bool rss_reader_read(struct rss_reader *reader, uint64_t *rss_bytes);
void rss_reader_close(struct rss_reader *reader);

enum smaps_counter {
	SMAPS_RSS,
	SMAPS_PSS,
	SMAPS_SHARED_CLEAN,
	SMAPS_SHARED_DIRTY,
	SMAPS_PRIVATE_CLEAN,
	SMAPS_PRIVATE_DIRTY,
	SMAPS_ANONYMOUS,
	SMAPS_ANONYMOUS_HUGE,
	SMAPS_LAZY_FREE,
	SMAPS_SHARED_HUGETLB, /* these two are not part of the RSS */
	SMAPS_PRIVATE_HUGETLB,
	SMAPS_SWAP,
	SMAPS_COUNTER_COUNT,
};

struct procfs_mapping {
	uint64_t start, end, offset, inode;
	dev_t device;
	char permissions[5];  /* "r-xp" */
	const char *path;     /* "" if anonymous, or a name such as "[heap]"; valid until the next mapping is read */
	bool deleted;         /* the kernel's " (deleted)" is not part of the path */
	bool has_memory_tags; /* false from "maps" */
	uint64_t bytes[SMAPS_COUNTER_COUNT]; /* all 0 from "maps" */
};

struct maps_reader {
	pid_t pid;
	FILE *file;
	char *line, *heading;
	size_t line_capacity, heading_capacity;
	bool line_is_heading;
};

/* `name` is "maps", "smaps" or "smaps_rollup". Close the reader only if this succeeds. */
bool maps_open(struct maps_reader *reader, pid_t pid, const char *name);

/* Gives the mappings by ascending address. If the process changes them meanwhile, one may overlap the one before. */
bool maps_next(struct maps_reader *reader, struct procfs_mapping *mapping);

/* False if reading stopped on an error. A process that exits meanwhile may just cut the list short. */
bool maps_close(struct maps_reader *reader);
