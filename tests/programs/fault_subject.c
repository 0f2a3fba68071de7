/* Allocates known amounts and then misbehaves. The first argument picks one of the `modes` at the end. */
#include <grp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
enum { BLOCKS = 1000, BLOCK_BYTES = 10, NOBODY = 65534, SMALL_STACK_BYTES = 128 << 10 };

static void *volatile sink;
static pthread_barrier_t barrier;

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005u + 1442695040888963407u;
	return *state ^ *state >> 32;
}

NOINLINE static void kept_blocks(void)
{
	for (int i = 0; i < BLOCKS; i++)
		sink = malloc(BLOCK_BYTES);
}

/* Sizes vary, so that the trace does not compress to nothing. */
NOINLINE static void churn(long count)
{
	for (uint64_t state = 1; count > 0; count--) {
		sink = malloc(1 + next_random(&state) % 1000);
		free(sink);
	}
}

static int plain(char **words)
{
	kept_blocks();
	puts("done");
	return words[0] ? (int)number(words[0]) : 0;
}

static int die(char **words)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	kept_blocks();
	if (strcmp(words[0], "kill") == 0)
		raise(SIGKILL);
	if (strcmp(words[0], "segv") == 0)
		*(volatile char *)(uintptr_t)number("8") = 0;
	if (strcmp(words[0], "abort") == 0)
		abort();
	if (strcmp(words[0], "_exit") == 0)
		_exit(5);
	return (int)syscall(SYS_exit_group, number(words[0]));
}

/* The child stays a zombie for as long as stdin is open: older kernels tell nothing of one that has been reaped. */
static int child_dies(char **words)
{
	if (fork() == 0)
		die(words);
	while (getchar() != EOF)
		continue;
	return wait(NULL) < 0;
}

/* Each line of stdin is a count of allocations to make, or a shell command. */
static int obey(char **words)
{
	char line[4096];

	(void)words;
	kept_blocks();
	for (printf("%d\n", getpid()); fflush(stdout) == 0 && fgets(line, sizeof(line), stdin); puts("ok")) {
		if (number(line) > 0)
			churn(number(line));
		else if (system(line) != 0) /* NOLINT(cert-env33-c) */
			return 1;
	}
	return 9;
}

/* Overwrites a share of the words, from 1 to 256 in 256, in each mapping of that name. */
static int scribble(char **words)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	uint64_t state = number(words[1]), share = number(words[2]);
	char line[512], *rest;
	int found = 0;

	kept_blocks();
	while (fgets(line, sizeof(line), maps)) {
		uint64_t *word = (uint64_t *)strtoul(line, &rest, 16), *end = (uint64_t *)strtoul(rest + 1, NULL, 16);

		for (found += strstr(line, words[0]) != NULL; strstr(line, words[0]) && word < end; word++)
			if (next_random(&state) % 256 < share)
				*word = next_random(&state) >> next_random(&state) % 64;
	}
	fclose(maps);
	churn(200000);
	puts("done");
	return found == 0;
}

static int drop_privileges(char **words)
{
	if (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
		return 1;
	kept_blocks();
	if (fork() == 0) {
		kept_blocks();
		execv(words[0], words);
		_exit(1);
	}

	int status;

	return wait(&status) < 0 || status != 0 || system("true") != 0; /* NOLINT(cert-env33-c) */
}

/* Runs a program with only so many descriptors free. */
static int starve(char **words)
{
	rlim_t limit = STDERR_FILENO + 1 + number(words[0]);

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, limit });
	return execv(words[1], words + 1);
}

static int shell_after_clearenv(char **words)
{
	clearenv();
	return system(words[0]) != 0; /* NOLINT(cert-env33-c) */
}

static void *one_of_many(void *waits)
{
	sink = malloc(BLOCK_BYTES);
	if (waits) {
		pthread_barrier_wait(&barrier);
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static void start_thread(pthread_t *thread, void *waits)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
	if (pthread_create(thread, &attributes, one_of_many, waits) != 0)
		exit(1);
	pthread_attr_destroy(&attributes);
}

static long memory_bytes(bool resident)
{
	char line[128];
	FILE *file = fopen("/proc/self/statm", "r");
	long pages = fgets(line, sizeof(line), file) ? number(resident ? strchr(line, ' ') : line) : 0;

	fclose(file);
	return pages * getpagesize();
}

static void print_resident_bytes(void)
{
	printf("%ld\n", memory_bytes(true));
}

static int threads_at_once(char **words)
{
	long count = number(words[0]);
	pthread_t *threads = calloc(count, sizeof(*threads));

	pthread_barrier_init(&barrier, NULL, count + 1);
	for (long i = 0; i < count; i++)
		start_thread(&threads[i], &barrier);
	pthread_barrier_wait(&barrier);
	print_resident_bytes();
	pthread_barrier_wait(&barrier);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return 0;
}

static int threads_in_turn(char **words)
{
	pthread_t thread;

	for (long left = number(words[0]); left > 0; left--) {
		start_thread(&thread, NULL);
		pthread_join(thread, NULL);
	}
	print_resident_bytes();
	return 0;
}

/* Starts threads in turn with only so many kilobytes of address space left. */
static int squeeze(char **words)
{
	rlim_t limit = memory_bytes(false) + number(words[0]) * 1024;

	setrlimit(RLIMIT_AS, &(struct rlimit){ limit, limit });
	return threads_in_turn(words + 1);
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		int (*run)(char **words);
	} modes[] = {
		{ "plain", plain },
		{ "die", die },
		{ "child-dies", child_dies },
		{ "obey", obey },
		{ "scribble", scribble },
		{ "drop-privileges", drop_privileges },
		{ "squeeze", squeeze },
		{ "starve", starve },
		{ "shell-after-clearenv", shell_after_clearenv },
		{ "threads-at-once", threads_at_once },
		{ "threads-in-turn", threads_in_turn },
	};

	for (size_t i = 0; count > 1 && i < sizeof(modes) / sizeof(*modes); i++)
		if (strcmp(words[1], modes[i].name) == 0)
			return modes[i].run(words + 2);
	return 2;
}
