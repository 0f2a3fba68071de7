/*
 * Does all at once what makes attaching hard: it forks, loads and unloads a library, lists the modules, cancels
 * threads, stops the world by signals, and relies on its descriptors' numbers. Build it with -fexceptions.
 * After the input, each activity must still go round a few times.
 */
#include "attach_common.h"

#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { CHILD_STATUS = 7, FIRST_FREE_DESCRIPTOR = 3, CLOSE_RANGE = 436, LAST_ROUNDS = 3, PATIENCE_S = 60 };

/* glibc itself does not allow a fork while another thread is in the loader. */
static pthread_mutex_t loader_turn = PTHREAD_MUTEX_INITIALIZER;
static void (*volatile release)(void *) = free;
static sem_t stopped, resume, resumed;
static int owns_descriptors; /* an older kernel gives the shim no table of its own */

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		continue;
}

static void use_library(void)
{
	void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);

	CHECK(library && dlclose(library) == 0);
}

static void fork_once(void)
{
	int status;

	pthread_mutex_lock(&loader_turn);

	pid_t child = fork();

	if (child == 0) {
		alarm(PATIENCE_S);
		for (int fd = FIRST_FREE_DESCRIPTOR; owns_descriptors && fd < 8; fd++)
			CHECK(fcntl(fd, F_GETFD) == -1);
		use_library();
		_exit(CHILD_STATUS);
	}
	pthread_mutex_unlock(&loader_turn);
	CHECK(waitpid(child, &status, 0) == child && status == CHILD_STATUS << 8);
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *count)
{
	release(strdup(module->dlpi_name));
	*(size_t *)count += size > 0;
	return 0;
}

static void load_once(void)
{
	size_t count = 0;

	pthread_mutex_lock(&loader_turn);
	use_library();
	dl_iterate_phdr(visit_module, &count);
	pthread_mutex_unlock(&loader_turn);
	CHECK(count > 0);
}

static void open_once(void)
{
	pthread_mutex_lock(&loader_turn);

	int fd = open("/dev/null", O_RDONLY);

	CHECK((fd == FIRST_FREE_DESCRIPTOR || !owns_descriptors) && close(fd) == 0);
	pthread_mutex_unlock(&loader_turn);
}

static void note_cleanup(int **has_cleaned_up)
{
	**has_cleaned_up = 1;
}

static void *await_cancellation(void *flag)
{
	int *has_cleaned_up __attribute__((cleanup(note_cleanup), unused)) = flag;

	release(malloc(100));
	for (;;)
		sleep(1);
}

static void cancel_once(void)
{
	pthread_t thread;
	int has_cleaned_up = 0;

	CHECK(pthread_create(&thread, NULL, await_cancellation, &has_cleaned_up) == 0);
	usleep(500);
	pthread_mutex_lock(&loader_turn);
	CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0 && has_cleaned_up);
	pthread_mutex_unlock(&loader_turn);
}

static void allocate_once(void)
{
	for (size_t size = 1; size < 20000; size += 97) {
		char *block = realloc(calloc(1, size), 2 * size);

		CHECK(block && block[size - 1] == 0);
		release(block);
	}
}

static void stop_world_once(void);

static struct activity {
	void (*run)(void);
	pthread_t thread;
	_Atomic unsigned rounds;
} activities[] = {
	{ .run = allocate_once }, { .run = allocate_once }, { .run = load_once },       { .run = open_once },
	{ .run = fork_once },     { .run = cancel_once },   { .run = stop_world_once },
};

enum { ACTIVITY_COUNT = sizeof(activities) / sizeof(*activities), STOPPED_COUNT = 4 };

static void on_stop(int number __attribute__((unused)))
{
	int saved = errno;

	sem_post(&stopped);
	take(&resume);
	sem_post(&resumed);
	errno = saved;
}

static void stop_world_once(void)
{
	for (int i = 0; i < STOPPED_COUNT; i++)
		CHECK(pthread_kill(activities[i].thread, SIGPWR) == 0);
	for (int i = 0; i < STOPPED_COUNT; i++)
		take(&stopped);
	for (int i = 0; i < STOPPED_COUNT; i++)
		sem_post(&resume);
	for (int i = 0; i < STOPPED_COUNT; i++)
		take(&resumed);
}

static void *repeat(void *argument)
{
	for (struct activity *activity = argument;; activity->rounds++) {
		activity->run();
		usleep(200);
	}
	return NULL;
}

static void await_rounds(void)
{
	for (struct activity *each = activities; each < activities + ACTIVITY_COUNT; each++)
		for (unsigned wanted = each->rounds + LAST_ROUNDS; each->rounds < wanted;)
			usleep(200);
}

static void in_turmoil(void)
{
	owns_descriptors = syscall(CLOSE_RANGE, FIRST_FREE_DESCRIPTOR, ~0u, 0) == 0;
	CHECK(sem_init(&stopped, 0, 0) == 0 && sem_init(&resume, 0, 0) == 0 && sem_init(&resumed, 0, 0) == 0);
	CHECK(sigaction(SIGPWR, &(struct sigaction){ .sa_handler = on_stop, .sa_flags = SA_RESTART }, NULL) == 0);
	for (struct activity *each = activities; each < activities + ACTIVITY_COUNT; each++)
		CHECK(pthread_create(&each->thread, NULL, repeat, each) == 0);
	wait_for_input();
	alarm(PATIENCE_S);
	await_rounds();
	CHECK(release == free);
	_exit(0);
}

int main(void)
{
	run_mode((const struct mode[]){ MODE(in_turmoil), { 0 } }, "in_turmoil");
}
