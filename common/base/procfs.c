#include "common/base/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/base/bytes.h"
#include "common/base/safe_open.h"
#include "common/base/units.h"
#include "common/protocol/affix.h"

enum { STATM_BYTES = 160, STAT_BYTES = 1280, MAX_REOPENINGS = 4 };

pid_t procfs_parse_pid(const char *text)
{
	char *end;
	long long pid = strtoll(text, &end, 10);

	return *end == '\0' && pid > 0 && pid <= INT32_MAX ? (pid_t)pid : 0;
}

static int open_in_task(pid_t pid, pid_t tid, const char *name, int flags)
{
	char path[PATH_MAX];
	int length = tid == pid ? snprintf(path, sizeof(path), "/proc/%d/%s", pid, name)
	                        : snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);

	if ((size_t)length >= sizeof(path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	return open(path, flags | O_CLOEXEC);
}

/* A task that has exited reports a size of 0. */
static bool read_statm(int fd, uint64_t *rss_bytes)
{
	char text[STATM_BYTES], *after_size;
	ssize_t length = pread(fd, text, sizeof(text) - 1, 0);

	if (length <= 0)
		return false;
	text[length] = '\0';
	if (strtoull(text, &after_size, 10) == 0) {
		errno = ESRCH;
		return false;
	}
	*rss_bytes = strtoull(after_size, NULL, 10) * getpagesize();
	return true;
}

static bool task_has_memory(pid_t pid, pid_t tid)
{
	AUTO_CLOSE int fd = open_in_task(pid, tid, "statm", O_RDONLY);
	uint64_t rss_bytes;

	return fd >= 0 && read_statm(fd, &rss_bytes);
}

/* Adds the entries of a folder whose names are numbers. */
static bool list_numbers(const char *path, pid_list *numbers)
{
	DIR *folder = opendir(path);

	if (!folder)
		return false;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
			vec_push(numbers, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
	return true;
}

void procfs_list_processes(pid_list *pids)
{
	list_numbers("/proc", pids);
}

bool procfs_list_threads(pid_t pid, pid_list *tids)
{
	char path[sizeof("/proc/-2147483648/task")];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbers(path, tids);
}

void procfs_list_own_descriptors(descriptor_list *fds)
{
	list_numbers("/proc/self/fd", fds);
}

pid_t procfs_live_task(pid_t pid)
{
	if (task_has_memory(pid, pid))
		return pid;

	AUTO_FREE pid_list tids = { 0 };
	pid_t found = 0;

	if (!procfs_list_threads(pid, &tids))
		return 0;
	vec_for(tid, &tids)
		if (!found && *tid != pid && task_has_memory(pid, *tid))
			found = *tid;
	errno = ESRCH;
	return found;
}

int procfs_open(pid_t pid, const char *name, int flags)
{
	pid_t tid = procfs_live_task(pid);

	return open_in_task(pid, tid ? tid : pid, name, flags);
}

/* The main thread's folder under "task" is used too, since only that has "children". */
int procfs_open_thread(pid_t pid, pid_t tid, const char *name, int flags)
{
	char path[NAME_MAX];

	snprintf(path, sizeof(path), "task/%d/%s", tid, name);
	return open_in_task(pid, pid, path, flags);
}

/* Closes `fd`, which may be -1. */
static char *read_whole(int fd, size_t *size)
{
	if (fd < 0)
		return NULL;

	buffer text = { 0 };
	bool succeeded = buffer_read(&text, fd, SIZE_MAX);
	int cause = errno;

	close(fd);
	if (size)
		*size = text.count;
	vec_push(&text, '\0');
	if (!succeeded)
		vec_free(&text);
	errno = cause;
	return (char *)text.items;
}

char *procfs_read(pid_t pid, const char *name, size_t *size)
{
	return read_whole(procfs_open(pid, name, O_RDONLY), size);
}

char *procfs_read_thread(pid_t pid, pid_t tid, const char *name)
{
	return read_whole(procfs_open_thread(pid, tid, name, O_RDONLY), NULL);
}

void procfs_list_children(pid_t pid, pid_list *children)
{
	AUTO_FREE pid_list tids = { 0 };

	procfs_list_threads(pid, &tids);
	vec_for(tid, &tids) {
		char *text = procfs_read_thread(pid, *tid, "children"), *next = text;

		for (pid_t child; next && (child = (pid_t)strtol(next, &next, 10)) > 0;)
			vec_push(children, child);
		free(text);
	}
}

const char *procfs_field(const char *text, const char *field)
{
	size_t length = strlen(field);

	for (const char *line = text ?: ""; *line; line = strchrnul(line, '\n'), line += *line != '\0')
		if (strncmp(line, field, length) == 0 && line[length] == ':')
			return line + length + 1 + strspn(line + length + 1, " \t");
	return "";
}

/* Parses "123" or "123 kB". */
static bool parse_amount(const char *text, uint64_t *value)
{
	char *unit;
	uint64_t number = strtoull(text, &unit, 10);

	if (unit != text)
		*value = starts_with(unit, " kB") ? number * 1024 : number;
	return unit != text;
}

bool procfs_status_number(pid_t pid, const char *field, uint64_t *value)
{
	AUTO_FREE char *status = procfs_read(pid, "status", NULL);

	if (!status)
		return false;

	bool found = parse_amount(procfs_field(status, field), value);

	if (!found)
		errno = ENODATA;
	return found;
}

/* As numbered in proc(5). */
enum { STAT_STATE = 3, STAT_THREADS = 20, STAT_STARTED = 22, STAT_EXIT_CODE = 52 };

static long stat_number(const char *state, int wanted)
{
	for (int field = STAT_STATE; state && field < wanted; field++)
		state = strchr(state + 1, ' ');
	return state ? strtol(state, NULL, 10) : 0;
}

struct procfs_stat procfs_read_stat(pid_t pid, pid_t tid)
{
	char text[STAT_BYTES] = "";
	AUTO_CLOSE int fd = open_in_task(pid, tid, "stat", O_RDONLY);
	const char *name_end = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	const char *state = name_end && name_end[1] && name_end[2] ? name_end + 2 : NULL;

	return (struct procfs_stat){ state ? *state : 0, stat_number(state, STAT_THREADS),
		                     stat_number(state, STAT_EXIT_CODE), stat_number(state, STAT_STARTED) };
}

uint64_t procfs_started_unix_s(pid_t pid)
{
	struct procfs_stat stat = procfs_read_stat(pid, pid);
	uint64_t booted_s = (clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME)) / 1000000000;

	return stat.state ? booted_s + stat.started_ticks / sysconf(_SC_CLK_TCK) : 0;
}

long procfs_blocking_call(pid_t pid, pid_t tid, uint64_t arguments[6])
{
	char *text = procfs_read_thread(pid, tid, "syscall"), *next = text;
	long call = text && text[0] >= '0' && text[0] <= '9' ? strtol(text, &next, 10) : -1;

	for (size_t i = 0; call >= 0 && i < 6; i++)
		arguments[i] = strtoull(next, &next, 16);
	free(text);
	return call;
}

uint64_t procfs_mount_id(int fd)
{
	char path[sizeof("/proc/self/fdinfo/2147483647")];
	uint64_t id = 0;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);

	AUTO_FREE char *text = read_whole(open(path, O_RDONLY | O_CLOEXEC), NULL);

	parse_amount(procfs_field(text, "mnt_id"), &id);
	return id;
}

int procfs_ptrace_scope(void)
{
	AUTO_FREE char *text = read_whole(open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC), NULL);

	return text ? text[0] - '0' : 0;
}

char *procfs_command_line(pid_t pid)
{
	size_t size;
	char *text = procfs_read(pid, "cmdline", &size);

	if (!text)
		return NULL;
	while (size > 0 && text[size - 1] == '\0')
		size--;
	for (size_t i = 0; i < size; i++)
		if (text[i] == '\0')
			text[i] = ' ';
	return text;
}

bool rss_reader_read(struct rss_reader *reader, uint64_t *rss_bytes)
{
	/* The thread that was chosen may exit at any moment, even just after the choice. */
	for (int reopened = 0; !reader->is_open || !read_statm(reader->fd, rss_bytes); reopened++) {
		pid_t tid = reopened < MAX_REOPENINGS ? procfs_live_task(reader->pid) : 0;

		rss_reader_close(reader);
		if (!tid)
			return false;
		reader->fd = open_in_task(reader->pid, tid, "statm", O_RDONLY);
		reader->is_open = reader->fd >= 0;
	}
	return true;
}

void rss_reader_close(struct rss_reader *reader)
{
	if (reader->is_open)
		close(reader->fd);
	reader->is_open = false;
}

bool maps_open(struct maps_reader *reader, pid_t pid, const char *name)
{
	int fd = procfs_open(pid, name, O_RDONLY);

	*reader = (struct maps_reader){ .pid = pid, .file = fd < 0 ? NULL : fdopen(fd, "r") };
	if (fd >= 0 && !reader->file)
		close(fd);
	return reader->file != NULL;
}

/* A heading starts with an address in lower-case hex, and a counter's name with a capital. */
static bool read_line(struct maps_reader *reader)
{
	ssize_t length = getline(&reader->line, &reader->line_capacity, reader->file);

	reader->line_is_heading = length > 0 && !(reader->line[0] >= 'A' && reader->line[0] <= 'Z');
	if (length > 0 && reader->line[length - 1] == '\n')
		reader->line[length - 1] = '\0';
	return length > 0;
}

static void parse_counter(const char *line, struct procfs_mapping *mapping)
{
	static const char *const names[SMAPS_COUNTER_COUNT] = {
		[SMAPS_RSS] = "Rss",
		[SMAPS_PSS] = "Pss",
		[SMAPS_SHARED_CLEAN] = "Shared_Clean",
		[SMAPS_SHARED_DIRTY] = "Shared_Dirty",
		[SMAPS_PRIVATE_CLEAN] = "Private_Clean",
		[SMAPS_PRIVATE_DIRTY] = "Private_Dirty",
		[SMAPS_ANONYMOUS] = "Anonymous",
		[SMAPS_ANONYMOUS_HUGE] = "AnonHugePages",
		[SMAPS_LAZY_FREE] = "LazyFree",
		[SMAPS_SHARED_HUGETLB] = "Shared_Hugetlb",
		[SMAPS_PRIVATE_HUGETLB] = "Private_Hugetlb",
		[SMAPS_SWAP] = "Swap",
	};

	for (size_t i = 0; i < LENGTH(names); i++)
		if (starts_with(line, names[i]) && parse_amount(procfs_field(line, names[i]), &mapping->bytes[i]))
			return;
}

/* Reads a number and steps over the separator after it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t value = strtoull(*text, text, base);

	*text += **text != '\0';
	return value;
}

/* Parses "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE  PATH", and returns the path. */
static char *parse_heading(char *text, struct procfs_mapping *mapping)
{
	mapping->start = take_number(&text, 16);
	mapping->end = take_number(&text, 16);

	size_t length = strnlen(text, sizeof(mapping->permissions) - 1);

	memcpy(mapping->permissions, text, length);
	text += length;
	mapping->offset = take_number(&text, 16);

	unsigned major = take_number(&text, 16), minor = take_number(&text, 16);

	mapping->device = makedev(major, minor);
	mapping->inode = take_number(&text, 10);
	return text + strspn(text, " ");
}

/* The kernel writes a newline as \012 but leaves a backslash alone. The link in map_files has the real name. */
static void restore_newlines(pid_t pid, const struct procfs_mapping *mapping, char *path)
{
	char link[80], target[PATH_MAX];

	if (!strstr(path, "\\012"))
		return;
	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, procfs_live_task(pid), mapping->start,
	         mapping->end);

	ssize_t length = readlink(link, target, sizeof(target));

	if (length > 0 && (size_t)length < MIN(sizeof(target), strlen(path))) {
		memcpy(path, target, length);
		path[length] = '\0';
	}
}

/* A file may really be called "x (deleted)". */
static bool strip_deleted(const struct procfs_mapping *mapping, char *path)
{
	static const char suffix[] = " (deleted)";
	size_t length = strlen(path);
	struct stat file;

	if (length <= strlen(suffix) || !ends_with(path, suffix))
		return false;
	if (stat(path, &file) == 0 && file.st_ino == mapping->inode)
		return false;
	path[length - strlen(suffix)] = '\0';
	return true;
}

bool maps_next(struct maps_reader *reader, struct procfs_mapping *mapping)
{
	while (!reader->line_is_heading)
		if (!read_line(reader))
			return false;

	char *heading = reader->line;
	size_t capacity = reader->line_capacity;

	reader->line = reader->heading;
	reader->line_capacity = reader->heading_capacity;
	reader->heading = heading;
	reader->heading_capacity = capacity;
	*mapping = (struct procfs_mapping){ 0 };

	char *path = parse_heading(heading, mapping);

	restore_newlines(reader->pid, mapping, path);
	mapping->deleted = strip_deleted(mapping, path);
	mapping->path = path;
	while (read_line(reader) && !reader->line_is_heading) {
		if (starts_with(reader->line, "VmFlags:"))
			mapping->has_memory_tags = strstr(reader->line, " mt");
		else
			parse_counter(reader->line, mapping);
	}
	return true;
}

bool maps_close(struct maps_reader *reader)
{
	bool intact = !ferror(reader->file);
	int cause = errno;

	fclose(reader->file);
	free(reader->line);
	free(reader->heading);
	*reader = (struct maps_reader){ 0 };
	errno = cause;
	return intact;
}
