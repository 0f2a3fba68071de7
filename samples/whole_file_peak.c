/*
 * Sums a column of a million rows, and needs 90 MB to do it. One row at a time would do.
 * Find it under "peak": cc -O1 -g -o whole_file_peak whole_file_peak.c && xtrack ./whole_file_peak
 */
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 1000000, ROW_BYTES = 80 };

static char *read_row(int number)
{
	char *row = malloc(ROW_BYTES);

	snprintf(row, ROW_BYTES, "%d,item", number % 100);
	return row;
}

int main(void)
{
	char **rows = malloc(ROWS * sizeof(*rows));
	long sum = 0;

	for (int number = 0; number < ROWS; number++)
		rows[number] = read_row(number);
	for (int number = 0; number < ROWS; number++) {
		sum += strtol(rows[number], NULL, 10);
		free(rows[number]);
	}
	free(rows);
	printf("%ld\n", sum);
	return 0;
}
