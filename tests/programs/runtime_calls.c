/*
 * usage: runtime_calls COUNT FUNCTION...
 * Calls each function so many times. The keep_* ones make the C library keep something for every call. After the
 * use_* ones it keeps only its caches. With -DPLUGIN this is the library that some of them load, as ./plugin.so.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <iconv.h>
#include <libintl.h>
#include <locale.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <resolv.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#ifdef PLUGIN
static __thread char scratch[10000];

void *touch_scratch(void *unused)
{
	(void)unused;
	return scratch;
}
#else
/* Exported, so that main() finds it by name. */
#define CALL(name) __attribute__((noinline)) void name(__attribute__((unused)) int number)

enum { SMALL_STACK = 128 << 10 };

static int count;
static void *volatile kept;
static sem_t started, released;

static void check(int condition)
{
	if (!condition)
		abort();
}

static void *end_at_once(void *unused)
{
	return unused;
}

static void *wait_for_release(void *unused)
{
	static __thread pthread_key_t key;

	if (pthread_key_create(&key, NULL) == 0)
		pthread_setspecific(key, &key);
	sem_post(&started);
	sem_wait(&released);
	return unused;
}

static void do_nothing(void)
{
}

static inline __attribute__((always_inline)) pthread_t start(void *(*work)(void *), size_t stack_bytes)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_bytes);
	check(pthread_create(&thread, &attributes, work, NULL) == 0);
	pthread_attr_destroy(&attributes);
	return thread;
}

static void wait_for_threads_to_end(void)
{
	for (int threads = 0; threads != 1; usleep(100)) {
		FILE *status = fopen("/proc/self/status", "r");
		char line[256];

		while (fgets(line, sizeof(line), status))
			sscanf(line, "Threads: %d", &threads);
		fclose(status);
	}
}

CALL(keep_setenv)
{
	char value[101];

	snprintf(value, sizeof(value), "%0100d", number);
	check(setenv("REQUEST", value, 1) == 0);
}

CALL(keep_large_setenv)
{
	static char value[10000];

	snprintf(value, sizeof(value), "%09000d", number);
	check(setenv("LARGE", value, 1) == 0);
}

CALL(keep_unjoined)
{
	start(end_at_once, 8 << 20);
	wait_for_threads_to_end();
}

CALL(keep_unjoined_locals)
{
	start(dlsym(dlopen("./plugin.so", RTLD_NOW), "touch_scratch"), 8 << 20);
	wait_for_threads_to_end();
}

CALL(keep_running)
{
	start(wait_for_release, SMALL_STACK);
	sem_wait(&started);
}

CALL(keep_plugin)
{
	char path[64];

	snprintf(path, sizeof(path), "./plugin-%d.so", number);

	int from = open("plugin.so", O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0700);

	check(sendfile(to, from, NULL, 1 << 20) > 0);
	close(from);
	close(to);
	check(dlopen(path, RTLD_NOW) != NULL);
	unlink(path);
}

CALL(keep_zone)
{
	static char setting[32];

	snprintf(setting, sizeof(setting), "TZ=<Z%05d>1", number);
	putenv(setting);
	tzset();
	kept = tzname[0];
}

CALL(keep_fork_handler)
{
	check(pthread_atfork(do_nothing, NULL, NULL) == 0);
}

CALL(keep_stream)
{
	FILE *stream = kept = fopen("/dev/zero", "r");

	check(fgetc(stream) == 0);
}

CALL(keep_pattern)
{
	regex_t pattern;

	check(regcomp(&pattern, "a(b|c)*[d-f]+", REG_EXTENDED) == 0);
}

CALL(keep_locale)
{
	kept = newlocale(LC_ALL_MASK, "C.UTF-8", NULL) ?: duplocale(LC_GLOBAL_LOCALE);
}

CALL(keep_converter)
{
	kept = iconv_open("UTF-8", "ASCII");
}

CALL(keep_addresses)
{
	struct addrinfo *addresses;

	check(getaddrinfo("127.0.0.1", "80", &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &addresses) == 0);
}

CALL(use_setenv)
{
	check(setenv("STATE", number % 2 ? "odd" : "even", 1) == 0);
}

CALL(use_stdio)
{
	FILE *stream = fopen("/dev/zero", "r");

	ungetc(fgetc(stream) + 1, stream);
	fclose(stream);
	ungetc('x', stdin);
	getchar();
	getchar();
	printf("%d %s\n", number, strerror(10000 + number));
}

CALL(use_locales)
{
	wchar_t wide[8];
	locale_t locale = newlocale(LC_ALL_MASK, "C.UTF-8", NULL);
	iconv_t converter = iconv_open("UTF-16", "UTF-8");

	setlocale(LC_ALL, number % 2 ? "C" : "C.UTF-8");
	check(mbstowcs(wide, "abc", 8) == 3);
	bindtextdomain("subject", "/nonexistent");
	textdomain("subject");
	kept = gettext("untranslated");
	if (locale)
		freelocale(locale);
	if (converter != (iconv_t)-1)
		iconv_close(converter);
}

CALL(use_zones)
{
	static const char *const zones[] = { "Europe/Berlin", "Asia/Tokyo", "America/New_York", "EST5EDT", "UTC0" };
	time_t now = time(NULL);

	setenv("TZ", zones[number % 5], 1);
	kept = localtime(&now);
}

CALL(use_names)
{
	struct addrinfo *addresses, hints = { .ai_flags = AI_NUMERICHOST | AI_ADDRCONFIG };

	if (getaddrinfo("127.0.0.1", "http", &hints, &addresses) == 0)
		freeaddrinfo(addresses);
	kept = getpwuid(0);
	kept = getgrnam("root");
	kept = getpwent();
}

CALL(use_plugin)
{
	void *plugin = dlopen("./plugin.so", RTLD_NOW);

	check(plugin && !dlsym(plugin, "missing") && !dlopen("./missing.so", RTLD_NOW));
	pthread_join(start(dlsym(plugin, "touch_scratch"), SMALL_STACK), NULL);
}

CALL(use_exit_handler)
{
	check(atexit(do_nothing) == 0);
}

/* exit() would free the list of handlers. */
CALL(use_quick_end)
{
	_exit(0);
}

CALL(use_detached)
{
	pthread_detach(start(end_at_once, 8 << 20));
	if (number % 8 == 0 || number == count - 1)
		wait_for_threads_to_end();
}

/* All of them live at once, and glibc caches all their small stacks. */
CALL(use_crowd)
{
	static pthread_t threads[250];

	if (number < 250)
		threads[number] = start(wait_for_release, SMALL_STACK);
	for (int i = 0; number == count - 1 && i < count && i < 250; i++)
		sem_post(&released);
	for (int i = 0; number == count - 1 && i < count && i < 250; i++)
		pthread_join(threads[i], NULL);
}

CALL(keep_resolver)
{
	struct __res_state state = { 0 };

	res_ninit(&state);
}

/* _exit() runs none of these destructors. */
CALL(keep_destructor)
{
	extern int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *module);

	__cxa_thread_atexit_impl(free, NULL, &count);
	if (number == count - 1)
		_exit(0);
}

/* Each child makes what a runtime makes once. */
CALL(use_children)
{
	if (fork() == 0) {
		keep_setenv(number);
		use_stdio(number);
		exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	count = atoi(argv[1]);
	sem_init(&started, 0, 0);
	sem_init(&released, 0, 0);
	for (int i = 2; i < argc; i++) {
		void (*call)(int) = dlsym(RTLD_DEFAULT, argv[i]);

		for (int number = 0; number < count; number++)
			call(number);
	}
}
#endif
