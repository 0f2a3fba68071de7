/*
 * Shows by malloc's behaviour which tunables are in effect. Each argument is a step:
 *   probe: print whether a 100 KiB block gets its own mapping, and what fills a new block
 *   mallopt: call mallopt     adapt: free a mapped block     overrun: write past a block     wait: read a line
 */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum { PROBE_BLOCKS = 8, PROBE_BYTES = 100 << 10 };

static unsigned char *volatile block;

static int mapped_blocks(void)
{
#if __GLIBC_PREREQ(2, 33)
	return (int)mallinfo2().hblks;
#else
	return mallinfo().hblks;
#endif
}

/* The first few blocks may fit in the heap's spare room. */
static void probe(void)
{
	int mapped_before = mapped_blocks();

	for (int i = 0; i < PROBE_BLOCKS; i++)
		block = malloc(PROBE_BYTES);
	printf("%s %d\n", mapped_blocks() > mapped_before ? "mapped" : "heap", block[PROBE_BYTES / 2]);
}

static void take_step(const char *step)
{
	if (strcmp(step, "probe") == 0) {
		probe();
	} else if (strcmp(step, "mallopt") == 0) {
		mallopt(M_TOP_PAD, 4096);
		mallopt(M_ARENA_MAX, 0);
	} else if (strcmp(step, "adapt") == 0) {
		block = malloc(1 << 20);
		free(block);
	} else if (strcmp(step, "overrun") == 0) {
		block = calloc(5, 1);
		block[5] ^= 0xff;
		free(block);
	} else {
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		puts("waiting");
		fflush(stdout);
		while (getchar() > '\n')
			;
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		take_step(argv[i]);
	return 0;
}
