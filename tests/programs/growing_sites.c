/* Sites that grow in different ways, some of which are near the line between growing and not. */
#include <stdlib.h>
#include <unistd.h>

void *volatile kept;

#define SITE(name, bytes)                                                                                              \
	__attribute__((noinline)) static void name(void)                                                               \
	{                                                                                                              \
		kept = malloc(bytes);                                                                                  \
	}

SITE(stops_early, 50001)
SITE(stops_late, 50002)
SITE(late_burst, 50003)
SITE(rarely, 50004)
SITE(always, 50005)

int main(void)
{
	for (int i = 0; i < 200; i++, usleep(5000)) {
		if (i < 140)
			stops_early();
		if (i < 170)
			stops_late();
		if (i >= 186)
			late_burst();
		if (i % 40 == 5)
			rarely();
		always();
		free(kept = malloc(64));
	}
}
