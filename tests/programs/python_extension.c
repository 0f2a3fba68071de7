/* Called through ctypes, which lets go of the GIL. */
#include <stdlib.h>

static void *volatile sink;

void native_leaf(void)
{
	sink = malloc(7000);
	__asm__ volatile("" : : : "memory");
}

void native_between(void (*callback)(void))
{
	callback();
	__asm__ volatile("" : : : "memory");
}

void native_churn(void)
{
	for (;;)
		free(sink = malloc(100));
}
