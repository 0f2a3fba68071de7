/*
 * Confines itself with seccomp and then works.
 *
 * usage: confined_subject WAY ACTION WORK SHIM_CALLS OTHER_CALLS
 *   WAY      prctl, seccomp, all_threads, thread (only a second thread is confined), strict, or raw (unseen by the
 * shim) ACTION   kill, trap or fail, for any call that is not listed CALLS    numbers, separated by commas. The shim's
 * code may make only the first; all other code may make both.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "raw_call.h"

#define NOINLINE __attribute__((noinline))
#define STEP(...) (steps[step_count++] = (struct sock_filter)__VA_ARGS__)
#define LOAD(offset) STEP(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset))

enum { KEPT = 1000, CHURN = 100000, THREADS = 40, COROUTINE_STACK = 1 << 16 };

__attribute__((weak)) void xtrack_api_alloc(void *block, size_t size);
__attribute__((weak)) void xtrack_api_free(void *block);

static struct sock_filter steps[512];
static unsigned short step_count;
static uint64_t shim_start, shim_end;
static void *volatile sink;
static volatile bool is_confined;
static sigjmp_buf landing;

static int find_shim(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	for (int i = 0; strstr(info->dlpi_name, "libxtrack") && i < info->dlpi_phnum; i++) {
		if (info->dlpi_phdr[i].p_type == PT_LOAD && info->dlpi_phdr[i].p_flags & PF_X) {
			shim_start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
			shim_end = shim_start + info->dlpi_phdr[i].p_memsz;
		}
	}
	return 0;
}

static void allow(char *numbers)
{
	LOAD(offsetof(struct seccomp_data, nr));
	for (char *number = strtok(numbers, ","); number; number = strtok(NULL, ",")) {
		STEP(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, atoi(number), 0, 1));
		STEP(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
	}
}

static void write_filter(const char *action, char *shim_calls, char *other_calls)
{
	uint32_t verdict = strcmp(action, "kill") == 0   ? SECCOMP_RET_KILL_PROCESS
	                   : strcmp(action, "trap") == 0 ? SECCOMP_RET_TRAP
	                                                 : SECCOMP_RET_ERRNO | EPERM;

	dl_iterate_phdr(find_shim, NULL);
	allow(shim_calls);
	LOAD(offsetof(struct seccomp_data, instruction_pointer));
	STEP(BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, (uint32_t)shim_start));
	STEP(BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, shim_end - shim_start, 3, 0));
	LOAD(offsetof(struct seccomp_data, instruction_pointer) + sizeof(uint32_t));
	STEP(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, shim_start >> 32, 0, 1));
	STEP(BPF_STMT(BPF_RET | BPF_K, verdict));
	allow(other_calls);
	STEP(BPF_STMT(BPF_RET | BPF_K, verdict));
}

static void *confine(void *way)
{
	struct sock_fprog filter = { step_count, steps };
	long result;

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* As libseccomp does, to see them fail. */
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, steps }) == 0)
		exit(9);
	if (strcmp(way, "raw") == 0)
		result = raw_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (uintptr_t)&filter);
	else if (strcmp(way, "strict") == 0)
		result = prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	else if (strcmp(way, "prctl") == 0)
		result = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
	else
		result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
		                 strcmp(way, "all_threads") == 0 ? SECCOMP_FILTER_FLAG_TSYNC : 0, &filter);
	if (result != 0)
		exit(9);
	is_confined = true;
	return NULL;
}

NOINLINE static void kept_blocks(void)
{
	for (int i = 0; i < KEPT; i++)
		sink = malloc(10);
}

NOINLINE static void churn(void)
{
	for (int i = 0; i < CHURN; i++)
		free(sink = malloc(100));
}

NOINLINE static void descend(int depth, void (*work)(void))
{
	char room[1000];

	sink = room;
	depth > 0 ? descend(depth - 1, work) : work();
	sink = NULL;
}

NOINLINE static void thread_block(void)
{
	free(sink = malloc(20));
}

static void *in_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	descend(10, thread_block);
	return unused;
}

static void run_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&thread, NULL, in_thread, NULL) != 0 || pthread_join(thread, NULL) != 0)
			exit(8);
}

/* Keeps the shim busy with its lock and with waits while another thread confines this one. */
static void *until_confined(void *unused)
{
	sigset_t mask;

	while (!is_confined)
		free(sink = malloc(30));
	churn();
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	if (sigismember(&mask, SIGUSR1))
		exit(7);
	return unused;
}

NOINLINE static void coroutine_block(void)
{
	free(sink = malloc(40));
}

NOINLINE static void coroutine(void)
{
	descend(20, coroutine_block);
	sink = NULL;
}

static void run_coroutine(void)
{
	static char stack[COROUTINE_STACK];
	ucontext_t here, there;

	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
}

static void on_timer(int number)
{
	static char pool[16];

	xtrack_api_alloc(pool, sizeof(pool));
	xtrack_api_free(pool);
	siglongjmp(landing, number);
}

/* Through the pool functions, so that no handler interrupts glibc's malloc. */
static void jump_out_of_handlers(void)
{
	static volatile int jumps;
	static char pool[16];

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer, .sa_flags = SA_RESTART }, NULL);
	while (xtrack_api_alloc && jumps++ < 50) {
		if (sigsetjmp(landing, 1) != 0)
			continue;
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 50 }, NULL);
		for (;;) {
			xtrack_api_alloc(pool, sizeof(pool));
			xtrack_api_free(pool);
		}
	}
}

static void use_library(void)
{
	void *library = dlopen("./plugin.so", RTLD_NOW);

	if (!library)
		exit(6);
	free(((void *(*)(void))dlsym(library, "plugin_block"))());
	dlclose(library);
}

static void run_child(const char *program)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		if (program)
			execl(program, program, NULL);
		kept_blocks();
		_exit(0);
	}
	if (waitpid(child, &status, 0) != child || dprintf(STDOUT_FILENO, "child: %d\n", status & 0x7f) < 0)
		exit(5);
}

int main(int count, char **arguments)
{
	if (count < 6) {
		kept_blocks();
		return 0;
	}

	char *way = arguments[1], *work = arguments[3], byte;
	pthread_t thread = 0;

	free(sink = malloc(100000));
	write_filter(arguments[2], arguments[4], arguments[5]);
	if (strstr(work, "neighbour"))
		pthread_create(&thread, NULL, until_confined, NULL);
	if (strstr(work, "joined"))
		run_threads();
	if (strcmp(way, "thread") == 0) {
		pthread_create(&thread, NULL, confine, way);
		pthread_join(thread, NULL);
	} else {
		confine(way);
	}
	/* Lets the test stop or kill the recorder first. */
	if (strstr(work, "wait") && (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0))
		return 4;
	descend(100, kept_blocks);
	churn();
	if (strstr(work, "neighbour"))
		pthread_join(thread, NULL);
	if (strstr(work, "deep"))
		descend(2035, thread_block);
	if (strstr(work, "threads"))
		run_threads();
	if (strstr(work, "coroutine"))
		run_coroutine();
	if (strstr(work, "signals"))
		jump_out_of_handlers();
	if (strstr(work, "library"))
		use_library();
	if (strstr(work, "mappings"))
		munmap(mremap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096, 8192,
		              MREMAP_MAYMOVE),
		       8192);
	if (strstr(work, "fork"))
		run_child(NULL);
	if (strstr(work, "exec"))
		run_child(arguments[0]);
	if (strstr(work, "forbidden"))
		getppid();
	if (write(STDOUT_FILENO, "done\n", 5) < 0)
		return 4;
	if (strcmp(way, "strict") == 0)
		syscall(SYS_exit, 0);
	return 0;
}
