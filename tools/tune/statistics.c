#include "tools/tune/statistics.h"

static int compare_values(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

double samples_median(samples *values)
{
	if (values->count == 0)
		return 0;
	vec_sort(values, compare_values);
	return (values->items[(values->count - 1) / 2] + values->items[values->count / 2]) / 2;
}

/*
 * The share of the orderings of m and n values that have at most `limit` pairs out of order. The orderings with k such
 * pairs number as the coefficient of q^k in the product of (1 - q^(n+i)) / (1 - q^i) over i = 1..m.
 */
static double share_of_orderings(size_t m, size_t n, size_t limit)
{
	long double *ways = xcalloc(limit + 1, sizeof(*ways)), all = 1, within = 0;

	ways[0] = 1;
	for (size_t i = 1; i <= m; i++) {
		for (size_t k = limit; k >= n + i; k--)
			ways[k] -= ways[k - n - i];
		for (size_t k = i; k <= limit; k++)
			ways[k] += ways[k - i];
		all = all * (n + i) / i;
	}
	for (size_t k = 0; k <= limit; k++)
		within += ways[k];
	free(ways);
	return (double)(within / all);
}

double samples_chance_of_lower(const samples *low, const samples *high)
{
	size_t out_of_order = 0;

	vec_for(one, low)
		vec_for(other, high)
			out_of_order += *one >= *other;
	return share_of_orderings(low->count, high->count, out_of_order);
}
