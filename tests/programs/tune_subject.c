/* Programs for xtrack_tune: `pinned` holds free memory, `churn` faults the same pages in again and again. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCKS = 256, BLOCK_BYTES = 64 << 10, CHURN_BLOCKS = 32, CHURN_ROUNDS = 60, PAGE_BYTES = 4096 };

static char *volatile blocks[BLOCKS], *volatile notes[BLOCKS];

static void fill(int index)
{
	blocks[index] = malloc(BLOCK_BYTES);
	for (int at = 0; at < BLOCK_BYTES; at += PAGE_BYTES)
		blocks[index][at] = 1;
}

static void pin(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		fill(i);
		notes[i] = malloc(64);
	}
	for (int i = 0; i < BLOCKS; i++)
		free(blocks[i]);
	usleep(80 * 1000);
}

static void churn(void)
{
	for (int round = 0; round < CHURN_ROUNDS; round++) {
		for (int i = 0; i < CHURN_BLOCKS; i++)
			fill(i);
		for (int i = 0; i < CHURN_BLOCKS; i++)
			free(blocks[i]);
	}
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "pinned") == 0)
		pin();
	else
		churn();
	return 0;
}
