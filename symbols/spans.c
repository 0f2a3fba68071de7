#include "symbols/spans.h"

#include "common/base/sorted.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, RADIX_WORTHY_COUNT = 128 };

void spans_add(span_table *spans, uint64_t low, uint64_t high, uint64_t value)
{
	if (low == 0 || low >= high)
		return;
	if (spans->count > 0 && vec_last(spans)->value == value && vec_last(spans)->high == low)
		vec_last(spans)->high = high;
	else
		vec_push(spans, (struct span){ .low = low, .high = high, .value = value });
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->low, b->low) ?: COMPARE(b->high, a->high) ?: COMPARE(a->value, b->value);
}

static void sort_by_digit(const struct span *from, struct span *to, size_t count, unsigned shift)
{
	size_t starts[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[(from[i].low >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].low >> shift) % DIGITS]++] = from[i];
}

/* With qsort() alone, sorting is the largest cost of opening a symbol table. */
static void radix_sort(span_table *spans)
{
	AUTO_FREE struct span *spare = xreallocarray(NULL, spans->count, sizeof(*spare));
	uint64_t varying = 0;

	vec_for(span, spans)
		varying |= span->low ^ spans->items[0].low;
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		struct span *sorted = spare;

		sort_by_digit(spans->items, sorted, spans->count, shift);
		spare = spans->items;
		spans->items = sorted;
		spans->capacity = spans->count;
	}
	for (size_t first = 0, end = 1; first < spans->count; first = end++) {
		while (end < spans->count && spans->items[end].low == spans->items[first].low)
			end++;
		if (end - first > 1)
			qsort(&spans->items[first], end - first, sizeof(*spans->items), compare_spans);
	}
}

/* Follows the chain from the span before `index` to the first that ends after the address. */
static size_t reaching(const span_table *spans, size_t index, uint64_t address)
{
	while (index > 0 && spans->items[index - 1].high <= address)
		index = spans->items[index - 1].enclosing;
	return index;
}

void spans_sort(span_table *spans)
{
	size_t sorted = 1;

	while (sorted < spans->count && compare_spans(&spans->items[sorted - 1], &spans->items[sorted]) <= 0)
		sorted++;
	if (sorted < spans->count && spans->count >= RADIX_WORTHY_COUNT)
		radix_sort(spans);
	else if (sorted < spans->count)
		vec_sort(spans, compare_spans);
	for (size_t i = 0; i < spans->count; i++)
		spans->items[i].enclosing = reaching(spans, i, spans->items[i].high);
}

const struct span *spans_find(const span_table *spans, uint64_t address)
{
	size_t found = reaching(spans, vec_count_up_to(spans, address), address);

	return found ? &spans->items[found - 1] : NULL;
}
