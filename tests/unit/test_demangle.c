#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "common/base/bytes.h"
#include "common/protocol/limits.h"
#include "symbols/demangle.h"
#include "symbols/shorten.h"
#include "tests/unit/assert_between.h"

/* cmocka puts in its own handler for SIGSEGV before each test. */
static char *read_guarded(const char *symbol)
{
	demangling_start();
	return readable_name(symbol);
}

static void assert_reads(const char *symbol, const char *expected)
{
	char *name = read_guarded(symbol);

	assert_string_equal(name, expected);
	free(name);
}

static void append(buffer *text, const char *part, int times)
{
	while (times-- > 0)
		buffer_bytes(text, part, strlen(part));
	vec_push(text, 0);
	text->count--;
}

static void assert_stays_mangled(buffer *symbol)
{
	char *name = read_guarded((char *)symbol->items);

	assert_between(strlen(name), 8, LIMIT_NAME_BYTES);
	assert_memory_equal(name, symbol->items, 8);
	free(name);
	vec_free(symbol);
}

static void each_language_is_demangled(void **state UNUSED)
{
	assert_reads("_ZN4shop4Cart3addEPKci", "shop::Cart::add(char const*, int)");
	assert_reads("_ZN4shop10storefront10fill_shelf17h0123456789abcdefE", "shop::storefront::fill_shelf");
	assert_reads("_ZN4shop4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.42",
	             "shop::main::{{closure}}");
#ifndef XTRACK_OLD_RUST_DEMANGLER
	assert_reads("_RNvNtCs1234_5depot9warehouse12stack_pallet", "depot::warehouse::stack_pallet");
#endif
	assert_reads("_D4shop4cart3addFiZv", "shop.cart.add(int)");
	assert_reads("_D4shop9QQQQQQQQQ3addFiZv", "shop.QQQQQQQQQ.add(int)");
	assert_reads("_Dmain", "D main");
	assert_reads("_Zebra", "_Zebra");
	assert_reads("_DYNAMIC", "_DYNAMIC");
}

static void versions_and_clone_suffixes_go(void **state UNUSED)
{
	assert_reads("fopen@@GLIBC_2.2.5", "fopen");
	assert_reads("grow.part.0.isra.0.cold", "grow");
	assert_reads("_Z4growv.constprop.0", "grow()");
	assert_reads("nested.0", "nested");
	assert_reads("main.run.func1.2", "main.run.func1.2");
}

/* Pair<Pair<...>, Pair<...>>, twice as long at each level. The substitutions before it are S_ and S0_. */
static void append_doubling_type(buffer *symbol, int levels)
{
	append(symbol, "4PairI", 1);
	append(symbol, "S1_I", levels - 1);
	append(symbol, "iiE", 1);
	for (int level = 1; level < levels; level++) {
		char reference[] = { 'S', "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[level + 1], '_', 'E', 0 };

		append(symbol, reference, 1);
	}
}

static void exponential_name_keeps_its_function(void **state UNUSED)
{
	buffer symbol = { 0 };

	append(&symbol, "_ZN4shop3BoxI", 1);
	append_doubling_type(&symbol, 34);
	append(&symbol, "E4openEv", 1);
	assert_reads((char *)symbol.items, "shop::Box<...>::open(...)");
	vec_free(&symbol);
}

static void long_argument_list_keeps_its_function(void **state UNUSED)
{
	buffer symbol = { 0 };

	append(&symbol, "_ZNK4shop3BoxI", 1);
	append(&symbol, "Li7E", 20000);
	append(&symbol, "E4openEv", 1);
	assert_reads((char *)symbol.items, "shop::Box<...>::open(...)");
	vec_free(&symbol);
}

static void endless_nesting_is_survived(void **state UNUSED)
{
	static const char *const parts[][2] = { { "_ZN4shop4openI", "P" },
		                                { "_RINvC4shop4open", "R" },
		                                { "_D4shop4openF", "P" } };

	for (size_t i = 0; i < LENGTH(parts); i++) {
		buffer symbol = { 0 };

		append(&symbol, parts[i][0], 1);
		append(&symbol, parts[i][1], 900000);
		assert_stays_mangled(&symbol);
	}
}

/* Each parameter is an associative array whose key and value both refer back to the one before. */
static void exponential_d_name_is_abandoned(void **state UNUSED)
{
	buffer symbol = { 0 };

	append(&symbol, "_D4shop4openFHAiAi", 1);
	append(&symbol, "HQgQi", 60);
	append(&symbol, "Zv", 1);
	assert_stays_mangled(&symbol);
}

static void assert_shortens(const char *before, size_t limit, const char *after)
{
	char *name = xstrdup(before);

	shorten_name(name, limit);
	assert_string_equal(name, after);
	free(name);
}

static void shortening_drops_the_least_useful_first(void **state UNUSED)
{
	const char *name =
		"Box<Pair<a_rather_long_type_name, another_one>, Allocator>::operator<<(a_rather_long_parameter_type)";

	assert_shortens(name, strlen(name), name);
	assert_shortens(name, 90, "Box<Pair<...>, Allocator>::operator<<(a_rather_long_parameter_type)");
	assert_shortens(name, 30, "Box<...>::operator<<(...)");
	assert_shortens("ééééééééééééééé::open", 17, "ééé...::open");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_language_is_demangled),
		cmocka_unit_test(versions_and_clone_suffixes_go),
		cmocka_unit_test(exponential_name_keeps_its_function),
		cmocka_unit_test(long_argument_list_keeps_its_function),
		cmocka_unit_test(endless_nesting_is_survived),
		cmocka_unit_test(exponential_d_name_is_abandoned),
		cmocka_unit_test(shortening_drops_the_least_useful_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
