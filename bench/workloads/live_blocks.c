/*
 * Exits with ten million live blocks in 1 GB, for timing the leak check.
 * usage: live_blocks table|list|shuffled-list
 */
#include <stdlib.h>
#include <string.h>

enum { BLOCKS = 10000000, BLOCK_BYTES = 88 };

void **volatile root;

int main(int argc, char **argv)
{
	const char *shape = argc > 1 ? argv[1] : "table";
	void ***blocks = malloc(BLOCKS * sizeof(*blocks));

	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
	root = (void **)blocks;
	if (strcmp(shape, "table") == 0)
		return 0;
	for (size_t i = BLOCKS - 1; i > 0 && strcmp(shape, "shuffled-list") == 0; i--) {
		size_t other = (size_t)random() % (i + 1);
		void **block = blocks[i];

		blocks[i] = blocks[other];
		blocks[other] = block;
	}
	for (size_t i = 0; i + 1 < BLOCKS; i++)
		blocks[i][0] = blocks[i + 1];
	root = blocks[0];
	free(blocks);
	return 0;
}
