/* A library that the attach tests load. With WAIT_IN_CONSTRUCTOR set, loading it waits for input. */
#include "attach_common.h"

void allocate_in_library(void)
{
	for (int i = 0; i < 5; i++)
		CHECK((kept = malloc(300)) != NULL);
}

__attribute__((constructor)) static void construct(void)
{
	if (getenv("WAIT_IN_CONSTRUCTOR"))
		wait_for_input();
}
