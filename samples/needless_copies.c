/*
 * Sorts names without regard to case, and allocates for every comparison.
 * Find it under "temporary": cc -O1 -g -o needless_copies needless_copies.c && xtrack ./needless_copies
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAMES = 20000, NAME_BYTES = 16 };

static char names[NAMES][NAME_BYTES];

static char *lower_case_copy(const char *name)
{
	char *copy = strdup(name);

	for (char *letter = copy; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return copy;
}

static int compare_names(const void *left, const void *right)
{
	char *a = lower_case_copy(left), *b = lower_case_copy(right);
	int order = strcmp(a, b);

	free(a);
	free(b);
	return order;
}

int main(void)
{
	for (int number = 0; number < NAMES; number++)
		snprintf(names[number], NAME_BYTES, "Name%d", number * 7919 % NAMES);
	qsort(names, NAMES, NAME_BYTES, compare_names);
	puts(names[0]);
	return 0;
}
