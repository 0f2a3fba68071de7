/* One way to lose or to hold blocks, chosen by the first argument. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it leaks on purpose */
#define CALLED __attribute__((noinline, noclone))

struct node {
	struct node *next;
	char *name;
};

static void *volatile sink;
static struct node *volatile registry;
static __thread void *volatile per_thread;
static volatile int is_ready;

CALLED static void clear_stack(void)
{
	volatile char bytes[32768];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = 0;
}

CALLED static char *make_name(void)
{
	return sink = calloc(1, 1000);
}

CALLED static struct node *make_node(struct node *next)
{
	struct node *volatile node = calloc(1, sizeof(*node));

	node->next = next;
	node->name = make_name();
	sink = NULL;
	return node;
}

CALLED static void lose_record(void)
{
	sink = calloc(1, 100);
	sink = NULL;
}

CALLED static void keep_in_tls(void)
{
	per_thread = calloc(1, 3000);
}

CALLED static void keep_in_epoll(void)
{
	struct epoll_event event = { EPOLLIN, .data.ptr = calloc(1, 500) };
	int fds[2];

	if (pipe(fds) != 0 || epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, fds[0], &event) != 0)
		abort();
}

CALLED static void keep_in_protected_page(void)
{
	void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = calloc(1, 700);
	mprotect(page, 4096, PROT_NONE);
}

/* The pointer stays in a register while the thread sleeps. */
static void *keep_in_register(void *unused)
{
	char *block = calloc(1, 900);

	clear_stack();
	for (is_ready++; *block == 0;) {
		pause();
		__asm__ volatile("" : "+r"(block));
	}
	return unused;
}

/* Its one buffer keeps moving, and holds the only pointer to another block. */
static void *keep_moving(void *unused)
{
	void **volatile buffer = calloc(1, 64);

	buffer[0] = calloc(1, 300);
	is_ready++;
	for (size_t size = 64; buffer; size = size > 400000 ? 64 : size * 3) {
		buffer = realloc(buffer, size);
		usleep(size == 64 ? 50 : 0);
	}
	return unused;
}

/* Exits with 1 if a wait is cut short, and is ended by a signal otherwise. */
static void serve(void)
{
	struct epoll_event event;
	int epoll = epoll_create1(0);

	for (int request = 0; request < 8; request++) {
		lose_record();
		clear_stack();
		if (epoll_wait(epoll, &event, 1, request == 3 ? 400 : 50) != 0)
			exit(1);
	}
	raise(SIGKILL);
}

int main(int argc, char **argv)
{
	const char *shape = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (strcmp(shape, "list") == 0) {
		make_node(make_node(make_node(NULL)));
		lose_record();
	} else if (strcmp(shape, "held") == 0) {
		for (int i = 0; i < 10; i++)
			registry = make_node(registry);
		keep_in_tls();
		keep_in_epoll();
		keep_in_protected_page();
		pthread_create(&thread, NULL, keep_in_register, NULL);
		pthread_create(&thread, NULL, keep_moving, NULL);
		while (is_ready < 2)
			usleep(1000);
	} else if (strcmp(shape, "inherited") == 0) {
		registry = make_node(NULL);
		pid_t child = fork();
		if (child == 0 && fork() == 0) {
			usleep(50000);
			registry->next = make_node(NULL);
			lose_record();
		}
		wait(NULL);
	} else if (strcmp(shape, "killed-child") == 0 && fork() == 0) {
		lose_record();
		raise(SIGKILL);
	} else if (strcmp(shape, "serve") == 0) {
		serve();
	}
	wait(NULL);
	clear_stack();
	return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
