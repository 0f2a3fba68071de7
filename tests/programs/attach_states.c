/* States in which a program can be attached to. Each checks that it is left as it was. */
#include "attach_common.h"

#include <dlfcn.h>
#include <limits.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

enum { LONG_S = 500 };
enum { TRANSFER_BYTES = 4 << 20 }; /* more than a pipe holds, which with 64K pages is 1 MiB */

static void in_read(void)
{
	errno = EDOM;
	wait_for_input();
	CHECK(*(volatile int *)&errno == EDOM);
}

/* xtrack must not use these for itself. */
static void with_idle_signals_taken(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	CHECK(signal(SIGURG, on_input) != SIG_ERR && sigprocmask(SIG_BLOCK, &set, NULL) == 0 && raise(SIGWINCH) == 0);
	wait_for_input();
	CHECK(!has_input && sigtimedwait(&set, NULL, &(struct timespec){ 0, 0 }) == SIGWINCH);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static void in_stdio(void)
{
	say_ready();
	CHECK(getchar() != EOF);
}

static void wait_in_epoll(int timeout_ms, const sigset_t *mask)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = epoll_create1(0);

	CHECK(epoll_ctl(fd, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
	say_ready();
	CHECK((mask ? epoll_pwait(fd, &event, 1, timeout_ms, mask) : epoll_wait(fd, &event, 1, timeout_ms)) == 1);
}

static void in_epoll_wait(void)
{
	wait_in_epoll(-1, NULL);
}

static void in_epoll_pwait(void)
{
	sigset_t none;

	sigemptyset(&none);
	wait_in_epoll(LONG_S * 1000, &none);
}

/* A signal that comes during the pause must still end the wait. */
static void in_epoll_wait_for_signal(void)
{
	struct epoll_event event;
	int fd = epoll_create1(0);

	CHECK(signal(SIGUSR1, on_input) != SIG_ERR);
	say_ready();
	CHECK(epoll_wait(fd, &event, 1, -1) == -1 && errno == EINTR && has_input == SIGUSR1);
	exit(0);
}

static void in_poll(void)
{
	say_ready();
	CHECK(poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, LONG_S * 1000) == 1);
}

static void in_timed_lock(void)
{
	sem_t never;
	struct timespec due = { time(NULL) + LONG_S, 0 };

	CHECK(sem_init(&never, 0, 0) == 0);
	signal_input();
	say_ready();
	CHECK(sem_timedwait(&never, &due) == -1 && errno == EINTR && has_input);
}

static void in_sigtimedwait(void)
{
	sigset_t input;

	sigemptyset(&input);
	sigaddset(&input, SIGIO);
	sigprocmask(SIG_BLOCK, &input, NULL);
	signal_input();
	say_ready();
	CHECK(sigtimedwait(&input, NULL, &(struct timespec){ LONG_S, 0 }) == SIGIO);
	sigprocmask(SIG_UNBLOCK, &input, NULL);
}

static void in_timed_receive(void)
{
	int pair[2];
	char byte;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ LONG_S, 0 }, sizeof(struct timeval)) ==
	      0);
	if (fork() == 0) {
		read_input();
		_exit(write(pair[1], "", 1) != 1);
	}
	say_ready();
	CHECK(recv(pair[0], &byte, 1, 0) == 1);
}

/* Only the input may end the sleep. */
static void in_sleep(void)
{
	signal_input();
	say_ready();
	while (!has_input)
		CHECK(nanosleep(&(struct timespec){ LONG_S, 0 }, NULL) == -1 && errno == EINTR && has_input);
}

#ifdef __x86_64__
/* Holds patterns in registers, the red zone and the flags for as long as it spins, then stores what is there. */
static void computing(void)
{
	static struct {
		unsigned char vectors[16][32];
		unsigned long general[12], red_zone[16], x87, direction;
	} before, after;

	for (size_t i = 0; i < sizeof(before); i++)
		((unsigned char *)&before)[i] = i * 7 + i / 256;
	before.direction = 1 << 10;
	if (!__builtin_cpu_supports("avx"))
		memset(before.vectors, 0, sizeof(before.vectors));
	signal_input();
	say_ready();
	errno = EDOM;
	__asm__ volatile(".macro each_general action\n"
	                 ".set at, 512\n"
	                 ".irp r, rax, rbx, rcx, rdx, r8, r9, r10, r11, r12, r13, r14, r15\n"
	                 "\\action %%\\r\n"
	                 ".set at, at + 8\n"
	                 ".endr\n"
	                 ".endm\n"
	                 ".macro load r\n mov at(%%rsi), \\r\n .endm\n"
	                 ".macro store r\n mov \\r, at(%%rdi)\n .endm\n"
	                 ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	                 "mov 608 + 8 * \\n(%%rsi), %%rax; mov %%rax, 8 * \\n - 128(%%rsp)\n"
	                 "cmpb $0, 1(%%rsi); je 1f; vmovdqu 32 * \\n(%%rsi), %%ymm\\n; 1:\n"
	                 ".endr\n"
	                 "fildq 736(%%rsi); each_general load; std\n"
	                 "2: cmpl $0, %[has_input]; je 2b\n"
	                 "each_general store; fistpq 736(%%rdi)\n"
	                 ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	                 "mov 8 * \\n - 128(%%rsp), %%rax; mov %%rax, 608 + 8 * \\n(%%rdi)\n"
	                 "cmpb $0, 1(%%rsi); je 1f; vmovdqu %%ymm\\n, 32 * \\n(%%rdi); 1:\n"
	                 ".endr\n"
	                 "pushf; pop %%rax; cld; and $1 << 10, %%eax; mov %%rax, 744(%%rdi)\n"
	                 :
	                 : "S"(&before), "D"(&after), [has_input] "m"(has_input)
	                 : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "memory");
	CHECK(memcmp(&before, &after, sizeof(before)) == 0 && *(volatile int *)&errno == EDOM);
}
#else
#define EACH_GENERAL ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,30\n"
#define EACH_OF_16 ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
#define EACH_OF_32 ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
#define VECTORS(operation, base)                                                                                       \
	"cbz x27, 1f\n" EACH_OF_16 operation " p\\n, [" base ", #\\n, mul vl]; .endr\n" EACH_OF_32 operation           \
	" z\\n, [" base ", #2+\\n, mul vl]; .endr; b 2f\n"                                                             \
	"1:" EACH_OF_32 operation " q\\n, [" base ", #16*\\n]; .endr; 2:\n"

/*
 * Holds patterns in the general registers, the flags, and the whole of the SVE or NEON registers for as long as it
 * spins, then stores what is there.
 */
static void computing(void)
{
	enum { FLAGS = 31, GENERAL_BYTES = 256 };
	static struct {
		unsigned long general[32];
		unsigned char vectors[34 * 256];
	} before, after;
	int length = prctl(PR_SVE_GET_VL) < 0 ? 0 : prctl(PR_SVE_GET_VL) & PR_SVE_VL_LEN_MASK;

	for (int i = 0; i < GENERAL_BYTES + (length ? 34 * length : 32 * 16); i++)
		((unsigned char *)&before)[i] = i * 7 + i / 256;
	memset(&before.general[24], 0, 6 * sizeof(long));
	before.general[FLAGS] = 0xa0000000;
	signal_input();
	say_ready();
	errno = EDOM;

	register void *from __asm__("x24") = &before, *to __asm__("x25") = &after;
	register const volatile void *input __asm__("x26") = &has_input;
	register long has_sve __asm__("x27") = length;

	/* clang-format off */
	__asm__ volatile(".arch_extension sve\n"
	                 "add x28, x24, #256\n" VECTORS("ldr", "x28")
	                 "ldr x28, [x24, #8*31]; msr nzcv, x28\n"
	                 EACH_GENERAL "ldr x\\n, [x24, #8*\\n]; .endr\n"
	                 "3: ldr w28, [x26]; cbz w28, 3b\n"
	                 EACH_GENERAL "str x\\n, [x25, #8*\\n]; .endr\n"
	                 "mrs x28, nzcv; str x28, [x25, #8*31]\n"
	                 "add x28, x25, #256\n" VECTORS("str", "x28")
	                 :
	                 : "r"(from), "r"(to), "r"(input), "r"(has_sve)
	                 : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
	                   "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x28", "x30", "v8", "v9", "v10",
	                   "v11", "v12", "v13", "v14", "v15", "cc", "memory");
	/* clang-format on */
	CHECK(memcmp(&before, &after, sizeof(before)) == 0 && *(volatile int *)&errno == EDOM);
}
#endif

static void copying(void)
{
	static char from[8 << 20], to[sizeof(from)];
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;

	signal_input();
	say_ready();
	while (!has_input)
		copy(to, from, sizeof(from));
}

static void *churn(void *unused)
{
	void *blocks[64] = { 0 };

	for (size_t i = 0; !has_input; i++) {
		free(blocks[i % 64]);
		CHECK((blocks[i % 64] = calloc(1, 2000 + i * 997 % 30000)) != NULL);
	}
	return unused;
}

static void allocating(void)
{
	pthread_t threads[2];

	signal_input();
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
	say_ready();
	churn(NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static volatile sig_atomic_t signals_taken;

static void count_signal(int number)
{
	signals_taken += number != 0;
}

/* A child queues signals without pause, and says how many at the end. */
static void signalled(void)
{
	int sent = 0, report[2];
	pid_t parent = getpid();

	CHECK(signal(SIGRTMIN, count_signal) != SIG_ERR && pipe(report) == 0);
	if (fork() == 0) {
		while (ppoll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, &(struct timespec){ 0, 100000 }, NULL) ==
		       0)
			sent += sigqueue(parent, SIGRTMIN, (union sigval){ 0 }) == 0;
		_exit(write(report[1], &sent, sizeof(sent)) != sizeof(sent));
	}
	say_ready();
	CHECK(read(report[0], &sent, sizeof(sent)) == sizeof(sent) && sent == signals_taken);
}

static void *outlive_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	wait_for_input();
	after_attach();
	exit(0);
}

static void without_main_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, outlive_main, (void *)pthread_self()) == 0);
	pthread_exit(NULL);
}

static void *write_much(void *fd)
{
	static char bytes[TRANSFER_BYTES];

	CHECK(write(*(int *)fd, bytes, sizeof(bytes)) == sizeof(bytes));
	return NULL;
}

static void beside_a_writer(void)
{
	int ends[2];
	char bytes[4096];
	pthread_t writer;

	CHECK(pipe(ends) == 0 && pthread_create(&writer, NULL, write_much, &ends[1]) == 0);
	CHECK(poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, -1) == 1);
	in_epoll_pwait();
	for (ssize_t total = 0; total < TRANSFER_BYTES;)
		total += read(ends[0], bytes, sizeof(bytes));
	pthread_join(writer, NULL);
}

static void *on_small_stack(void *unused)
{
	wait_for_input();
	return unused;
}

static void with_small_stack(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
	CHECK(pthread_create(&thread, &attributes, on_small_stack, NULL) == 0);
	pthread_join(thread, NULL);
}

static void loading_later(void)
{
	wait_for_input();

	void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
	void (*allocate)(void) = library ? dlsym(library, "allocate_in_library") : NULL;

	CHECK(allocate != NULL);
	allocate();
}

static void as_nobody(void)
{
	CHECK(setgid(65534) == 0 && setuid(65534) == 0);
	wait_for_input();
}

static void in_empty_root(void)
{
	CHECK(chroot("empty") == 0);
	wait_for_input();
}

static const struct mode modes[] = {
	MODE(computing),
	MODE(in_read),
	MODE(in_stdio),
	MODE(in_epoll_wait),
	MODE(in_epoll_pwait),
	MODE(in_epoll_wait_for_signal),
	MODE(in_poll),
	MODE(in_timed_lock),
	MODE(in_sigtimedwait),
	MODE(in_timed_receive),
	MODE(in_sleep),
	MODE(copying),
	MODE(allocating),
	MODE(signalled),
	MODE(with_idle_signals_taken),
	MODE(without_main_thread),
	MODE(beside_a_writer),
	MODE(with_small_stack),
	MODE(loading_later),
	MODE(as_nobody),
	MODE(in_empty_root),
	{ 0 },
};

int main(int argc __attribute__((unused)), char **argv)
{
	static char signal_stack[1 << 16];
	stack_t alternate = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) };
	sigset_t before = { 0 }, after = { 0 };
	int has_dlerror = !getenv("LIBRARY");

	sigaddset(&before, SIGUSR2);
	CHECK(sigprocmask(SIG_SETMASK, &before, NULL) == 0 && sigaltstack(&alternate, NULL) == 0);
	CHECK(!dlopen("/no/such/library", RTLD_NOW));
	run_mode(modes, argv[1]);

	const char *message = dlerror();

	CHECK(!has_dlerror || (message && strstr(message, "/no/such/library")));
	CHECK(sigprocmask(SIG_BLOCK, NULL, &after) == 0 && memcmp(&before, &after, sizeof(before)) == 0);
	CHECK(sigaltstack(NULL, &alternate) == 0 && alternate.ss_sp == signal_stack);
	return 0;
}
