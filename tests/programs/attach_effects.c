/* What a process could notice of an attach, and what the recording could miss of the process. */
#include "attach_common.h"
#include "raw_call.h"

#include <link.h>
#include <pty.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static char *const waits[] = { "cat", NULL }, *const ends[] = { "true", NULL };

static void by_exec(void)
{
	wait_for_input();
	CHECK(execvp(waits[0], waits) == 0);
}

static void by_fexecve(void)
{
	wait_for_input();
	CHECK(fexecve(open("/bin/cat", O_RDONLY), waits, environ) == 0);
}

static void by_syscall(void)
{
	wait_for_input();
	CHECK(syscall(SYS_execve, "/bin/cat", waits, environ) == 0);
}

static void exec_by_instruction(const char *path, char *const *arguments)
{
	wait_for_input();
	CHECK(raw_call(SYS_execve, (uintptr_t)path, (uintptr_t)arguments, (uintptr_t)environ) == 0);
}

static void by_instruction(void)
{
	exec_by_instruction("/bin/cat", waits);
}

static void briefly_by_instruction(void)
{
	exec_by_instruction("/bin/true", ends);
}

static void starting_children(void)
{
	pid_t child;

	wait_for_input();
	CHECK(system(":") == 0);
	CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, ends, environ) == 0 && wait(NULL) == child);
	if (vfork() == 0)
		_exit(execl("/bin/echo", "echo", NULL));
	CHECK(wait(NULL) > 0);
	if (fork() == 0)
		_exit(execl("/bin/uname", "uname", NULL));
	CHECK(wait(NULL) > 0);
}

static void failing_to_start(void)
{
	const char *volatile unmapped = (const char *)8;
	pid_t child;

	wait_for_input();
	CHECK(execvp("no such program", ends) == -1 && errno == ENOENT);
	CHECK(execv(unmapped, ends) == -1 && errno == EFAULT);
	CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, ends, environ) == ENOENT);
}

static void *read_four(void *ends_of_line)
{
	char bytes[4];

	CHECK(read(*(int *)ends_of_line, bytes, 4) == 4);
	return NULL;
}

/* Of two threads that wait, xtrack would rather stop the one that is not the main thread. */
static void beside_a_partial_read(int line[2])
{
	pthread_t thread;

	CHECK(write(line[1], "a", 1) == 1 && pthread_create(&thread, NULL, read_four, line) == 0);
	wait_for_input();
	CHECK(write(line[1], "bcd", 3) == 3 && pthread_join(thread, NULL) == 0);
}

static void reading_a_terminal(void)
{
	struct termios modes = { .c_cflag = CS8 | CREAD, .c_cc[VMIN] = 4 };
	int line[2];

	CHECK(openpty(&line[1], &line[0], NULL, &modes, NULL) == 0);
	beside_a_partial_read(line);
}

static void reading_a_socket(void)
{
	int line[2], minimum = 4;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, line) == 0);
	CHECK(setsockopt(line[0], SOL_SOCKET, SO_RCVLOWAT, &minimum, sizeof(minimum)) == 0);
	beside_a_partial_read(line);
}

static unsigned long long loads;

static int check_module(struct dl_phdr_info *module, size_t size, void *has_shim)
{
	const ElfW(Dyn) *entry = NULL;

	loads = loads ? loads : module->dlpi_adds;
	CHECK(size == sizeof(*module) && module->dlpi_adds == loads);
	for (int i = 0; i < module->dlpi_phnum; i++)
		if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
			entry = (const ElfW(Dyn) *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
	CHECK(entry != NULL);
	if (!strstr(module->dlpi_name, "xtrack"))
		return 0;
	while (entry->d_tag != DT_STRTAB)
		entry++;
	*(int *)has_shim = *(const char *)entry->d_un.d_ptr == '\0';
	return 0;
}

static void listing_modules(void)
{
	int has_shim = 0;

	dl_iterate_phdr(check_module, &has_shim);

	unsigned long long loads_before = loads;

	wait_for_input();
	loads = 0;
	CHECK(dl_iterate_phdr(check_module, &has_shim) == 0 && has_shim && loads == loads_before + 1);
}

static void without_counter(void)
{
	CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
	wait_for_input();
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void without_counter_on_one_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
	without_counter();
}

static pthread_barrier_t all_are_alive;

static void *in_crowd(void *unused)
{
	void *volatile block = malloc(1);

	pthread_barrier_wait(&all_are_alive);
	free(block);
	return unused;
}

static void with_a_crowd(void)
{
	enum { COUNT = 1100 };
	static pthread_t threads[COUNT];
	pthread_attr_t small;

	wait_for_input();
	pthread_barrier_init(&all_are_alive, NULL, COUNT);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	for (int i = 0; i < COUNT; i++)
		CHECK(pthread_create(&threads[i], &small, in_crowd, NULL) == 0);
	for (int i = 0; i < COUNT; i++)
		pthread_join(threads[i], NULL);
}

/* Prints its status after enough calls to make a ring grow. */
static void locking(void)
{
	char status[8192];

	wait_for_input();
	CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	for (int i = 0; i < 300000; i++)
		free(kept = malloc(99));

	ssize_t size = read(open("/proc/self/status", O_RDONLY), status, sizeof(status));

	CHECK(size > 0 && write(STDOUT_FILENO, status, size) == size);
}

int main(int count __attribute__((unused)), char **arguments)
{
	static const struct mode modes[] = {
		MODE(by_exec),
		MODE(by_fexecve),
		MODE(by_syscall),
		MODE(by_instruction),
		MODE(briefly_by_instruction),
		MODE(starting_children),
		MODE(failing_to_start),
		MODE(reading_a_terminal),
		MODE(reading_a_socket),
		MODE(listing_modules),
		MODE(without_counter),
		MODE(without_counter_on_one_thread),
		MODE(with_a_crowd),
		MODE(locking),
		{ 0 },
	};

	run_mode(modes, arguments[1]);
}
