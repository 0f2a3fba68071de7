/* cmocka 1 has only assert_in_range(), which cmocka 2 deprecates. Include this after <cmocka.h>. */
#pragma once

#define assert_between(value, low, high)                                                                               \
	do {                                                                                                           \
		double found = (value);                                                                                \
		if (found < (low) || found > (high))                                                                   \
			fail_msg("%g is not between %g and %g", found, (double)(low), (double)(high));                 \
	} while (0)
