#include "common/protocol/obstacle.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol/elf_hash.h"
#include "common/protocol/preload_env.h"

enum { MAX_INTERPRETER_LEVELS = 5, MAX_LOADS = 8, MAX_DYNAMIC_ENTRIES = 2048, MAX_CHAIN = 256, NAME_BYTES = 256 };

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

struct elf_file {
	int fd;
	ElfW(Phdr) loads[MAX_LOADS], dynamic, interpreter;
	size_t load_count;
	uint64_t strings, symbols, hashes; /* file offsets; 0 if absent */
	bool has_soname;
};

static bool read_at(int fd, void *out, size_t size, uint64_t offset)
{
	return syscall(SYS_pread64, fd, out, size, offset) == (long)size;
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

static uint64_t offset_of(const struct elf_file *elf, uint64_t address)
{
	for (const ElfW(Phdr) *load = elf->loads; load < elf->loads + elf->load_count; load++)
		if (address - load->p_vaddr < load->p_filesz)
			return address - load->p_vaddr + load->p_offset;
	return 0;
}

/* Calls visit() for each entry of the dynamic section, until it returns true. */
static bool any_dynamic_entry(struct elf_file *elf, bool (*visit)(struct elf_file *elf, const ElfW(Dyn) *entry))
{
	ElfW(Dyn) batch[32];
	size_t count = MIN(elf->dynamic.p_filesz / sizeof(*batch), MAX_DYNAMIC_ENTRIES);

	for (size_t first = 0; first < count; first += LENGTH(batch)) {
		size_t size = MIN(count - first, LENGTH(batch));

		if (!read_at(elf->fd, batch, size * sizeof(*batch), elf->dynamic.p_offset + first * sizeof(*batch)))
			break;
		for (size_t i = 0; i < size; i++)
			if (visit(elf, &batch[i]))
				return true;
	}
	return false;
}

static bool note_table(struct elf_file *elf, const ElfW(Dyn) *entry)
{
	if (entry->d_tag == DT_STRTAB)
		elf->strings = offset_of(elf, entry->d_un.d_ptr);
	else if (entry->d_tag == DT_SYMTAB)
		elf->symbols = offset_of(elf, entry->d_un.d_ptr);
	else if (entry->d_tag == DT_GNU_HASH)
		elf->hashes = offset_of(elf, entry->d_un.d_ptr);
	elf->has_soname |= entry->d_tag == DT_SONAME;
	return false;
}

static void read_layout(struct elf_file *elf, const ElfW(Ehdr) *header)
{
	ElfW(Phdr) segment;

	for (size_t i = 0; i < header->e_phnum; i++) {
		if (!read_at(elf->fd, &segment, sizeof(segment), header->e_phoff + i * sizeof(segment)))
			break;
		if (segment.p_type == PT_LOAD && elf->load_count < MAX_LOADS)
			elf->loads[elf->load_count++] = segment;
		else if (segment.p_type == PT_DYNAMIC)
			elf->dynamic = segment;
		else if (segment.p_type == PT_INTERP)
			elf->interpreter = segment;
	}
	any_dynamic_entry(elf, note_table);
}

static bool defines(const struct elf_file *elf, const char *name)
{
	struct gnu_hash_header table;
	uint32_t hash = gnu_hash(name), index, link = 0;

	if (!elf->hashes || !read_at(elf->fd, &table, sizeof(table), elf->hashes) || table.bucket_count == 0)
		return false;

	uint64_t buckets = elf->hashes + sizeof(table) + table.bloom_words * sizeof(ElfW(Addr));
	uint64_t chains = buckets + table.bucket_count * sizeof(index);

	if (!read_at(elf->fd, &index, sizeof(index), buckets + hash % table.bucket_count * sizeof(index)) ||
	    index < table.first_symbol)
		return false;
	for (int step = 0; step < MAX_CHAIN && !(link & 1); step++, index++) {
		ElfW(Sym) symbol;
		char found[32];

		if (!read_at(elf->fd, &link, sizeof(link), chains + (index - table.first_symbol) * sizeof(link)))
			return false;
		if ((link | 1) != (hash | 1) ||
		    !read_at(elf->fd, &symbol, sizeof(symbol), elf->symbols + index * sizeof(symbol)))
			continue;
		read_text(elf->fd, found, sizeof(found), elf->strings + symbol.st_name);
		if (strcmp(found, name) == 0)
			return symbol.st_shndx != SHN_UNDEF;
	}
	return false;
}

static bool is_sanitizer_runtime(const char *file_name)
{
	static const char *const runtimes[] = { "libasan.",   "libtsan.",         "liblsan.",
		                                "libhwasan.", "libclang_rt.asan", "libclang_rt.tsan" };

	for (size_t i = 0; i < LENGTH(runtimes); i++)
		if (strncmp(file_name, runtimes[i], strlen(runtimes[i])) == 0)
			return true;
	return false;
}

static bool needs_sanitizer(struct elf_file *elf, const ElfW(Dyn) *entry)
{
	char needed[32];

	if (entry->d_tag != DT_NEEDED)
		return false;
	read_text(elf->fd, needed, sizeof(needed), elf->strings + entry->d_un.d_val);
	return is_sanitizer_runtime(needed);
}

/* Every tool preloads the core's library. Those that replace malloc, in the shim too, add one of their own. */
static bool is_valgrind_tool(const char *file_name)
{
	return strncmp(file_name, "vgpreload_", strlen("vgpreload_")) == 0 &&
	       strncmp(file_name, "vgpreload_core-", strlen("vgpreload_core-")) != 0;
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
	struct elf_file elf = { .fd = open_regular(path, &status) };
	ElfW(Ehdr) header;

	if (elf.fd < 0)
		return false;
	if (read_at(elf.fd, &header, sizeof(header), 0))
		read_layout(&elf, &header);

	bool is_other = !defines(&elf, "_rtld_global_ro");

	syscall(SYS_close, elf.fd);
	return is_other;
}

/* Leaves the loader's path in `loader`, if there is one. */
static enum obstacle obstacle_of_elf(int fd, char loader[NAME_BYTES])
{
	struct elf_file elf = { .fd = fd };
	ElfW(Ehdr) header;

	if (!read_at(fd, &header, sizeof(header), 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return OBSTACLE_NONE;
	if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] || header.e_machine != __ehdr_start.e_machine)
		return OBSTACLE_OTHER_MACHINE;
	read_layout(&elf, &header);
	/* The loader itself, run as a program, has a name but no interpreter. */
	if (elf.interpreter.p_filesz == 0)
		return elf.has_soname || elf.load_count == 0 ? OBSTACLE_NONE : OBSTACLE_STATIC;
	/* This function is in every sanitizer that replaces malloc, and in no other. */
	if (defines(&elf, "__sanitizer_get_heap_size") || any_dynamic_entry(&elf, needs_sanitizer))
		return OBSTACLE_SANITIZER;
	read_text(fd, loader, NAME_BYTES, elf.interpreter.p_offset);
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
		if (strncmp(line, "#!", 2) != 0) {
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

enum obstacle obstacle_of_program(const char *path)
{
	return obstacle_in_environment(path, environ);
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
