/* Leaks blocks that libc allocated, or that were allocated under the loader. With -DPLUGIN it is its own plugin. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <iconv.h>
#include <link.h>
#include <netdb.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LEAKER __attribute__((noinline)) static void

static void *volatile kept;

#ifdef PLUGIN
static char *banner;

__attribute__((constructor)) static void leak_in_constructor(void)
{
	kept = malloc(111);
}

/* The call becomes a jump, so no frame of the plugin's is left between libc and the loader. */
__attribute__((constructor)) static void leak_by_jump(void)
{
	int (*volatile print)(char **, const char *, ...) = asprintf;

	print(&banner, "%221d", 0);
}
#else
LEAKER leak_strdup(const char *text)
{
	kept = strdup(text);
}

LEAKER leak_fopen(void)
{
	kept = fopen("/dev/null", "r");
}

LEAKER leak_opendir(void)
{
	kept = opendir("/");
}

LEAKER leak_realpath(void)
{
	kept = realpath("/dev", NULL);
}

LEAKER leak_iconv(void)
{
	kept = iconv_open("UTF-8", "ASCII");
}

LEAKER leak_scandir(void)
{
	struct dirent **entries;

	if (scandir("/", &entries, NULL, NULL) > 0)
		kept = entries;
}

LEAKER leak_getaddrinfo(void)
{
	struct addrinfo *addresses;

	if (getaddrinfo("127.0.0.1", NULL, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &addresses) == 0)
		kept = addresses;
}

LEAKER leak_vasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) > 0)
		kept = text;
	va_end(arguments);
}

static int leak_in_callback(struct dl_phdr_info *module, size_t size, void *unused)
{
	(void)module, (void)size, (void)unused;
	kept = malloc(333);
	return 1;
}

static void *leak_as_result(void *unused)
{
	(void)unused;
	return malloc(444);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	leak_strdup(argv[0]);
	leak_fopen();
	leak_opendir();
	leak_realpath();
	leak_iconv();
	leak_scandir();
	leak_getaddrinfo();
	leak_vasprintf("%500d", argc);
	dl_iterate_phdr(leak_in_callback, NULL);
	pthread_create(&thread, NULL, leak_as_result, NULL);
	pthread_join(thread, NULL);
	return !dlopen(argv[1], RTLD_NOW);
}
#endif
