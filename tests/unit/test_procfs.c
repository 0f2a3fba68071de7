#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/procfs.h"

/* The caller frees the path. */
static struct procfs_mapping mapping_at(pid_t pid, const char *file, const void *address)
{
	struct procfs_mapping mapping, found = { 0 };
	struct maps_reader reader;

	assert_true(maps_open(&reader, pid, file));
	while (maps_next(&reader, &mapping))
		if (!found.path && mapping.start <= (uintptr_t)address && (uintptr_t)address < mapping.end) {
			found = mapping;
			found.path = xstrdup(mapping.path);
		}
	assert_true(maps_close(&reader));
	assert_non_null(found.path);
	return found;
}

static void status_numbers_are_in_bytes(void **state UNUSED)
{
	uint64_t value;

	assert_true(procfs_status_number(getpid(), "PPid", &value));
	assert_int_equal(value, getppid());
	assert_true(procfs_status_number(getpid(), "VmRSS", &value));
	assert_true(value > 100000 && value % getpagesize() == 0);
	assert_false(procfs_status_number(getpid(), "Vm", &value));
	assert_false(procfs_status_number(getpid(), "State", &value));
}

static void smaps_counts_touched_pages(void **state UNUSED)
{
	size_t page = getpagesize();
	char *guarded = mmap(NULL, 12 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_int_equal(mprotect(guarded + page, 10 * page, PROT_READ | PROT_WRITE), 0);
	memset(guarded + page, 1, 3 * page);

	struct procfs_mapping mapping = mapping_at(getpid(), "smaps", guarded + page);

	assert_int_equal(mapping.end - mapping.start, 10 * page);
	assert_string_equal(mapping.permissions, "rw-p");
	assert_string_equal(mapping.path, "");
	assert_int_equal(mapping.bytes[SMAPS_RSS], 3 * page);
	assert_int_equal(mapping.bytes[SMAPS_ANONYMOUS], 3 * page);
	assert_int_equal(mapping.bytes[SMAPS_PRIVATE_DIRTY], 3 * page);
	free((char *)mapping.path);
}

static void odd_paths_come_back_as_they_are(void **state UNUSED)
{
	static const char *const names[] = { "two  spaces ", "new\nline", "back\\012slash", "x (deleted)" };
	char pattern[] = "/tmp/xtrack-procfs-XXXXXX", *folder = realpath(mkdtemp(pattern), NULL);
	size_t page = getpagesize();

	for (size_t i = 0; i < LENGTH(names); i++) {
		char *path = xasprintf("%s/%s", folder, names[i]);
		int fd = open(path, O_CREAT | O_RDWR, 0600);
		void *address = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, 2 * page);
		struct stat file;

		assert_int_equal(fstat(fd, &file), 0);
		for (int deleted = 0; deleted <= 1; deleted++) {
			struct procfs_mapping mapping = mapping_at(getpid(), "maps", address);

			assert_string_equal(mapping.path, path);
			assert_int_equal(mapping.deleted, deleted);
			assert_int_equal(mapping.offset, 2 * page);
			assert_int_equal(mapping.inode, file.st_ino);
			free((char *)mapping.path);
			unlink(path);
		}
		close(fd);
		free(path);
	}
	rmdir(folder);
	free(folder);
}

static void *wait_for_end_of_file(void *fd)
{
	char byte;

	_exit(read((intptr_t)fd, &byte, 1) != 0);
}

static void a_process_outlives_its_main_thread(void **state UNUSED)
{
	int ends[2];
	pthread_t thread;

	assert_int_equal(pipe(ends), 0);

	pid_t child = fork();

	if (child == 0) {
		close(ends[1]);
		pthread_create(&thread, NULL, wait_for_end_of_file, (void *)(intptr_t)ends[0]);
		pthread_exit(NULL);
	}

	struct rss_reader rss = { .pid = child };
	uint64_t bytes;
	siginfo_t ending;

	assert_true(rss_reader_read(&rss, &bytes));
	while (procfs_live_task(child) == child)
		usleep(1000);
	assert_true(rss_reader_read(&rss, &bytes) && bytes > 0);
	assert_true(procfs_status_number(child, "VmHWM", &bytes) && bytes > 0);
	free((char *)mapping_at(child, "smaps", ends).path);

	char *command = procfs_command_line(child);

	assert_non_null(strstr(command, "test_procfs"));
	free(command);

	close(ends[1]);
	assert_int_equal(waitid(P_PID, child, &ending, WEXITED | WNOWAIT), 0);
	assert_false(rss_reader_read(&rss, &bytes));
	assert_int_equal(procfs_live_task(child), 0);
	rss_reader_close(&rss);
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_null(procfs_read(child, "status", NULL));
	assert_int_equal(errno, ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(status_numbers_are_in_bytes),
		cmocka_unit_test(smaps_counts_touched_pages),
		cmocka_unit_test(odd_paths_come_back_as_they_are),
		cmocka_unit_test(a_process_outlives_its_main_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
