#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "symbols/spans.h"

static const struct span *find_slowly(const struct span *spans, size_t count, uint64_t address)
{
	const struct span *best = NULL;

	for (const struct span *span = spans; span < spans + count; span++)
		if (span->low <= address && address < span->high &&
		    (!best || span->low > best->low || (span->low == best->low && span->high <= best->high)))
			best = span;
	return best;
}

static void innermost_span_is_that_of_a_plain_search(void **state UNUSED)
{
	enum { MOST = 1000, ADDRESSES = 3000 };
	const uint64_t base = (UINT64_C(1) << 40) - ADDRESSES / 2;
	static struct span all[MOST];

	for (size_t count = 1; count <= MOST; count *= 10) {
		span_table spans = { 0 };

		for (size_t i = 0; i < count; i++) {
			uint64_t dice = hash_word(hash_word(count, i), 1), low = base + dice % ADDRESSES;

			all[i] = (struct span){ .low = low,
				                .high = low + (dice >> 32) % (i % 50 ? 8 : 300),
				                .value = i };
			spans_add(&spans, all[i].low, all[i].high, i);
		}
		spans_sort(&spans);
		for (uint64_t address = base - 1; address < base + ADDRESSES; address++) {
			const struct span *found = spans_find(&spans, address),
					  *expected = find_slowly(all, count, address);

			assert_int_equal(found ? found->value : MOST, expected ? expected->value : MOST);
		}
		vec_free(&spans);
	}
}

static void discarded_code_is_not_found(void **state UNUSED)
{
	span_table spans = { 0 };

	spans_add(&spans, 0, 0x2000, 1);
	spans_sort(&spans);
	assert_null(spans_find(&spans, 0x1000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(innermost_span_is_that_of_a_plain_search),
		cmocka_unit_test(discarded_code_is_not_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
