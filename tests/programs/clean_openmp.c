/* Uses OpenMP's threads, loops and tasks. With an argument, it leaks 100 bytes in each of four threads. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept;

int main(int argc, char **argv)
{
	long sum = 0;

	(void)argv;
	omp_set_num_threads(40);
#pragma omp parallel for reduction(+ : sum) schedule(dynamic)
	for (int i = 0; i < 1000; i++)
		sum += i;
#pragma omp parallel num_threads(4)
	{
		if (argc > 1)
			kept = malloc(100);
#pragma omp single
		for (int i = 0; i < 100; i++) {
#pragma omp task
#pragma omp critical(sum)
			sum++;
		}
	}
	printf("%ld\n", sum);
}
