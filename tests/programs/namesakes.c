/* Functions of the program's own that have the names of libc's. Each leaks a size of its own. */
void *malloc(unsigned long size);

#define LEAKER(name, size)                                                                                             \
	__attribute__((noinline)) static void name(void)                                                               \
	{                                                                                                              \
		kept = malloc(size);                                                                                   \
	}

static void *volatile kept;

LEAKER(start_thread, 101)
LEAKER(_start, 102)
LEAKER(strndup, 103)
LEAKER(tzset_internal, 104)
LEAKER(nss_load, 105)
LEAKER(setlocale, 106)
LEAKER(GOMP_parallel, 107)

int main(void)
{
	start_thread();
	_start();
	strndup();
	tzset_internal();
	nss_load();
	setlocale();
	GOMP_parallel();
}
