/* Stands in for every program that a recipe in the docs names. It leaks nothing. With --stay it runs until killed. */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *volatile block;

int main(int count, char **arguments)
{
	int stays = count > 1 && strcmp(arguments[1], "--stay") == 0;

	/* Under Yama, only an ancestor could attach otherwise. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	do {
		for (size_t size = 1; size <= 100; size++) {
			block = malloc(size * 1000);
			free(block);
		}
	} while (stays && write(STDOUT_FILENO, "\n", 1) == 1 && usleep(10000) == 0);
	return 0;
}
