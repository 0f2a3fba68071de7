#include "symbols/spans.h"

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
	if (sorted < spans->count)
		vec_sort(spans, compare_spans);
	for (size_t i = 0; i < spans->count; i++)
		spans->items[i].enclosing = reaching(spans, i, spans->items[i].high);
}

const struct span *spans_find(const span_table *spans, uint64_t address)
{
	size_t begun = 0;

	for (size_t end = spans->count; begun < end;) {
		size_t middle = begun + (end - begun) / 2;

		if (spans->items[middle].low <= address)
			begun = middle + 1;
		else
			end = middle;
	}

	size_t found = reaching(spans, begun, address);

	return found ? &spans->items[found - 1] : NULL;
}
