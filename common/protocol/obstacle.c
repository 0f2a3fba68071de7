#include "common/protocol/obstacle.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol/affix.h"
#include "common/protocol/elf_object.h"
#include "common/protocol/preload_env.h"

enum { MAX_INTERPRETER_LEVELS = 5, NAME_BYTES = 256 };

/* An ELF file is read in many small pieces, which mostly lie close together. */
struct buffered_file {
	int fd;
	uint64_t offset, size;
	char bytes[1024];
};

static bool read_buffered(void *source, uint64_t offset, void *out, size_t size)
{
	struct buffered_file *file = source;

	if (offset < file->offset || size > file->size || offset - file->offset > file->size - size) {
		long count = syscall(SYS_pread64, file->fd, file->bytes, sizeof(file->bytes), offset);

		file->offset = offset;
		file->size = MAX(count, 0);
	}
	if (size > file->size)
		return false;
	memcpy(out, file->bytes + (offset - file->offset), size);
	return true;
}

static void read_text(int fd, char *out, size_t size, uint64_t offset)
{
	long count = syscall(SYS_pread64, fd, out, size - 1, offset);

	out[MAX(count, 0)] = '\0';
}

static int open_regular(const char *path, struct stat *status)
{
	if (syscall(SYS_newfstatat, AT_FDCWD, path, status, 0) != 0 || !S_ISREG(status->st_mode))
		return -1;
	return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static bool is_sanitizer_runtime(const char *file_name)
{
	static const char *const runtimes[] = { "libasan.",   "libtsan.",         "liblsan.",
		                                "libhwasan.", "libclang_rt.asan", "libclang_rt.tsan" };

	for (size_t i = 0; i < LENGTH(runtimes); i++)
		if (starts_with(file_name, runtimes[i]))
			return true;
	return false;
}

static bool needs_sanitizer(const struct elf_object *elf, int fd)
{
	ElfW(Dyn) entry;
	char needed[32];

	for (size_t i = 0; elf_object_dynamic_entry(elf, i, &entry); i++) {
		if (entry.d_tag != DT_NEEDED)
			continue;
		read_text(fd, needed, sizeof(needed), elf->strings + entry.d_un.d_val);
		if (is_sanitizer_runtime(needed))
			return true;
	}
	return false;
}

/* Every tool preloads the core's library. Those that replace malloc, in the shim too, add one of their own. */
static bool is_valgrind_tool(const char *file_name)
{
	return starts_with(file_name, "vgpreload_") && !starts_with(file_name, "vgpreload_core-");
}

static bool preloads(char *const *environment, bool (*matches)(const char *file_name))
{
	for (const char *part = environment_value(environment, "LD_PRELOAD") ?: ""; *part; part += *part != '\0') {
		const char *start = part;

		part += strcspn(part, "/: ");
		if (*part != '/' && matches(start))
			return true;
	}
	return false;
}

/* Any glibc will do, since the shim needs only its oldest symbols. A loader that cannot be read is left to exec. */
static bool is_other_loader(const char *path)
{
	struct stat status;
	struct buffered_file file = { .fd = open_regular(path, &status) };
	struct elf_object elf = { .read = read_buffered, .source = &file, .is_file = true };

	if (file.fd < 0)
		return false;

	bool is_other = elf_object_open(&elf, 0) != ELF_HEADER_OK || !elf_object_find_symbol(&elf, "_rtld_global_ro");

	syscall(SYS_close, file.fd);
	return is_other;
}

/* Leaves the loader's path in `loader`, if there is one. */
static enum obstacle obstacle_of_elf(int fd, char loader[NAME_BYTES])
{
	struct buffered_file file = { .fd = fd };
	struct elf_object elf = { .read = read_buffered, .source = &file, .is_file = true };
	enum elf_header_check header = elf_object_open(&elf, 0);

	if (header != ELF_HEADER_OK)
		return header == ELF_HEADER_OTHER_MACHINE ? OBSTACLE_OTHER_MACHINE : OBSTACLE_NONE;

	ElfW(Phdr) interpreter = elf_object_find_segment(&elf, PT_INTERP);

	/* The loader itself, run as a program, has a name but no interpreter. */
	if (interpreter.p_filesz == 0)
		return elf.end == 0 || elf_object_number(&elf, DT_SONAME) ? OBSTACLE_NONE : OBSTACLE_STATIC;
	/* This function is in every sanitizer that replaces malloc, and in no other. */
	if (elf_object_find_symbol(&elf, "__sanitizer_get_heap_size") || needs_sanitizer(&elf, fd))
		return OBSTACLE_SANITIZER;
	read_text(fd, loader, NAME_BYTES, interpreter.p_offset);
	return OBSTACLE_NONE;
}

/* Whether the kernel would set AT_SECURE, which makes the loader ignore LD_PRELOAD. */
static bool changes_privileges(const char *path, const struct stat *status)
{
	uid_t user = syscall(SYS_getuid);
	gid_t group = syscall(SYS_getgid);
	struct statfs mount;

	if (user != (uid_t)syscall(SYS_geteuid) || group != (gid_t)syscall(SYS_getegid))
		return true;

	bool asks = (status->st_mode & S_ISUID && status->st_uid != user) ||
	            (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != group) ||
	            (user != 0 && syscall(SYS_getxattr, path, "security.capability", NULL, 0) > 0);

	return asks && syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 &&
	       !(syscall(SYS_statfs, path, &mount) == 0 && mount.f_flags & ST_NOSUID);
}

static enum obstacle obstacle_of_file(const char *path)
{
	char line[NAME_BYTES], next[NAME_BYTES];

	for (int level = 0; level < MAX_INTERPRETER_LEVELS; level++) {
		struct stat status = { 0 };
		int fd = open_regular(path, &status);

		line[0] = '\0';
		if (fd >= 0)
			read_text(fd, line, sizeof(line), 0);
		if (!starts_with(line, "#!")) {
			enum obstacle obstacle = OBSTACLE_NONE;

			line[0] = '\0';
			if (S_ISREG(status.st_mode) && changes_privileges(path, &status))
				obstacle = OBSTACLE_SET_ID;
			else if (fd >= 0)
				obstacle = obstacle_of_elf(fd, line);
			if (fd >= 0)
				syscall(SYS_close, fd);
			return line[0] && is_other_loader(line) ? OBSTACLE_OTHER_LIBC : obstacle;
		}
		syscall(SYS_close, fd);

		const char *interpreter = line + 2 + strspn(line + 2, " \t");

		*(char *)mempcpy(next, interpreter, strcspn(interpreter, " \t\n")) = '\0';
		path = next;
	}
	return OBSTACLE_NONE;
}

enum obstacle obstacle_in_environment(const char *path, char *const *environment)
{
	enum obstacle obstacle = obstacle_of_file(path);

	/* valgrind's tools are static, but run the program with its own loader. The shim then sees which tool it is. */
	if (obstacle == OBSTACLE_STATIC && environment_value(environment, "VALGRIND_LAUNCHER"))
		return OBSTACLE_NONE;
	return obstacle == OBSTACLE_NONE && preloads(environment, is_sanitizer_runtime) ? OBSTACLE_SANITIZER : obstacle;
}

bool obstacle_is_valgrind(char *const *environment)
{
	return preloads(environment, is_valgrind_tool);
}

static bool is_executable(const char *path)
{
	struct stat status;

	return syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
	       syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

const char *program_find(const char *name, const char *search_path, char *found, size_t size)
{
	if (strchr(name, '/'))
		return is_executable(name) ? name : NULL;
	for (const char *folder = search_path ? search_path : "/bin:/usr/bin", *end;; folder = end + 1) {
		end = strchrnul(folder, ':');
		if ((size_t)(end - folder) + strlen(name) + 2 <= size) {
			char *next = mempcpy(found, folder, end - folder);

			strcpy(end > folder ? stpcpy(next, "/") : next, name);
			if (is_executable(found))
				return found;
		}
		if (*end == '\0')
			return NULL;
	}
}
