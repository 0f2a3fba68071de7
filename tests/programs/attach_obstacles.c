/* States in which a careless attach would hang, corrupt or kill the program. */
#include "attach_common.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

static ssize_t write_slowly(void *cookie __attribute__((unused)), const char *bytes __attribute__((unused)),
                            size_t size)
{
	static int calls;

	if (++calls == 2)
		wait_for_input();
	return (ssize_t)size;
}

/* malloc_stats prints while it holds the arena's lock. */
static void in_allocator(void)
{
	stderr = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_slowly });
	CHECK(stderr && setvbuf(stderr, NULL, _IONBF, 0) == 0);
	malloc_stats();
}

static void *hold_allocator(void *unused)
{
	in_allocator();
	return unused;
}

static void beside_the_allocator(void)
{
	pthread_t thread;

	kept = malloc(1);
	CHECK(pthread_create(&thread, NULL, hold_allocator, NULL) == 0);
	pthread_join(thread, NULL);
}

static void in_fork(void)
{
	pthread_atfork(wait_for_input, NULL, NULL);
	if (fork() == 0)
		_exit(0);
}

static void in_constructor(void)
{
	setenv("WAIT_IN_CONSTRUCTOR", "1", 1);
	CHECK(dlopen(getenv("LIBRARY"), RTLD_NOW) != NULL);
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void beside_a_constructor(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
	in_constructor();
}

static int visit_object(struct dl_phdr_info *object __attribute__((unused)), size_t size, void *data)
{
	wait_for_input();
	return size && !data;
}

static void in_object_walk(void)
{
	dl_iterate_phdr(visit_object, NULL);
}

static void wait_in_handler(int number __attribute__((unused)))
{
	wait_for_input();
}

static void in_signal_handler(void)
{
	CHECK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = wait_in_handler }, NULL) == 0 &&
	      raise(SIGUSR1) == 0);
}

static void in_coroutine(void)
{
	static char stack[1 << 15];
	static ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, wait_for_input, 0);
	swapcontext(&caller, &coroutine);
}

static void in_coroutine_after_deep_calls(void)
{
	memset(kept = __builtin_alloca(1 << 20), 1, 1 << 20);
	kept = NULL;
	in_coroutine();
}

static void *fill_stack(void *main_thread)
{
	pthread_attr_t attributes;
	void *bottom;
	size_t size;

	pthread_join((pthread_t)main_thread, NULL);
	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &bottom, &size);
	kept = __builtin_alloca((char *)__builtin_frame_address(0) - (char *)bottom - 1024);
	wait_for_input();
	_exit(0);
}

static void out_of_stack(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, fill_stack, (void *)pthread_self()) == 0);
	pthread_exit(NULL);
}

static void filter_call(unsigned number, unsigned action)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, steps }) == 0);
}

static void harmless_filter(void)
{
	filter_call(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
	wait_for_input();
}

static void killing_filter(void)
{
	filter_call(SYS_mremap, SECCOMP_RET_KILL_PROCESS);
	harmless_filter();
}

static void refusing_filter(void)
{
	filter_call(SYS_mremap, SECCOMP_RET_ERRNO | EPERM);
	wait_for_input();
}

static void start_idle_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
}

static void filter_against_connecting(void)
{
	filter_call(SYS_connect, SECCOMP_RET_ERRNO | EPERM);
	wait_for_input();
}

static void filter_against_threads(void)
{
	filter_call(SYS_close_range, SECCOMP_RET_KILL_PROCESS);
	start_idle_thread();
	wait_for_input();
}

/* As systemd's MemoryDenyWriteExecute does, and more. */
static void filter_against_mprotect(void)
{
	filter_call(SYS_mprotect, SECCOMP_RET_ERRNO | EPERM);
	wait_for_input();
}

/* The shim has to learn of this filter, and keep within it. */
static void filter_after_the_attach(void)
{
	wait_for_input();
	after_attach();
	filter_call(SYS_mremap, SECCOMP_RET_KILL_PROCESS);
	for (int i = 0; i < 100000; i++)
		free(kept = malloc(1 + i % 100));
	exit(0);
}

static void with_locked_memory(void)
{
	CHECK(mlock((void *)((uintptr_t)malloc & -4096), 4096) == 0);
	wait_for_input();
}

/* As a probe does. */
static void with_changed_code(void)
{
	volatile char *function = dlsym(RTLD_DEFAULT, "__libc_free");
	void *page = (void *)((uintptr_t)function & -(uintptr_t)getpagesize());

	CHECK(mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	*function = *function;
	CHECK(mprotect(page, 1, PROT_READ | PROT_EXEC) == 0);
	wait_for_input();
}

static void killing_filter_on_one_thread(void)
{
	start_idle_thread();
	killing_filter();
}

/* A mere stop makes the kernel resume this sleep through restart_syscall. */
static void filter_against_restart(void)
{
	filter_call(SYS_restart_syscall, SECCOMP_RET_KILL_PROCESS);
	signal_input();
	say_ready();
	while (!has_input)
		CHECK(sleep(500) && has_input);
}

static void strict_seccomp(void)
{
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
	wait_for_input();
	syscall(SYS_exit, 0);
}

static void out_of_descriptors(void)
{
	for (int fd = 3; fd < 64; fd++)
		close(fd);
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4, 4 }) == 0);
	wait_for_input();
}

static void undumpable(void)
{
	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	wait_for_input();
}

static void traced(void)
{
	CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
	wait_for_input();
}

int main(int argc __attribute__((unused)), char **argv)
{
	static const struct mode modes[] = {
		MODE(in_allocator),
		MODE(beside_the_allocator),
		MODE(in_fork),
		MODE(in_constructor),
		MODE(beside_a_constructor),
		MODE(in_object_walk),
		MODE(in_signal_handler),
		MODE(in_coroutine),
		MODE(in_coroutine_after_deep_calls),
		MODE(out_of_stack),
		MODE(harmless_filter),
		MODE(killing_filter),
		MODE(refusing_filter),
		MODE(killing_filter_on_one_thread),
		MODE(filter_against_restart),
		MODE(filter_against_connecting),
		MODE(filter_against_threads),
		MODE(filter_against_mprotect),
		MODE(filter_after_the_attach),
		MODE(with_locked_memory),
		MODE(with_changed_code),
		MODE(strict_seccomp),
		MODE(out_of_descriptors),
		MODE(undumpable),
		MODE(traced),
		{ 0 },
	};

	run_mode(modes, argv[1]);
	return 0;
}
