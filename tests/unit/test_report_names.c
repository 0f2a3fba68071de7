/* Names, patterns, suppression files and budgets: the parts of the report that read text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "analyzer/model/budget.h"
#include "analyzer/model/known_code.h"
#include "analyzer/model/pattern.h"
#include "analyzer/model/pattern_set.h"
#include "analyzer/model/suppression_rules.h"
#include "analyzer/read/function_name.h"

static void expect_reduced(const char *name, unsigned keep, const char *expected)
{
	char *reduced = function_name_reduce(name, keep);

	assert_string_equal(reduced, expected);
	free(reduced);
}

static void templates_are_emptied_and_operators_survive(void **state UNUSED)
{
	expect_reduced("v<a<b>, c>::f(x<y>)", NAME_SIGNATURE, "v<>::f(x<>)");
	expect_reduced("a<b>::operator<<(c<d> const&)", NAME_SIGNATURE, "a<>::operator<<(c<> const&)");
	expect_reduced("bool operator< <int>(a<int>)", NAME_SIGNATURE, "bool operator< <>(a<>)");
	expect_reduced("p<t>::operator->() const", NAME_SIGNATURE, "p<>::operator->() const");
	expect_reduced("f<&a::operator>, int>::g()", NAME_SIGNATURE, "f<>::g()");
	expect_reduced("<app::Tree<T> as core::clone::Clone>::clone", NAME_SIGNATURE,
	               "<app::Tree<> as core::clone::Clone>::clone");
	expect_reduced("f<fn() -> u8>::g", NAME_SIGNATURE, "f<>::g");
	expect_reduced("open<<<", NAME_SIGNATURE, "open<>");
}

static void signatures_and_suffixes_do_not_matter_for_matching(void **state UNUSED)
{
	static const char *const pairs[][2] = {
		{ "parse.isra.0", "parse" },
		{ "parse.part.0.cold", "parse" },
		{ "parse.llvm.8123", "parse" },
		{ "Index::add(int) [clone .constprop.0]", "Index::add" },
		{ "Index::name[abi:cxx11]() const &", "Index::name" },
		{ "app::load::h0123456789abcdef", "app::load" },
		{ "app[1a2b3c4d5e6f]::load", "app::load" },
		{ "app::handle", "app::handle" },
		{ "std::vector<int, a<int> > make<int>(int)", "make<int>" },
		{ "decltype (f(x)) call<int>(int)", "call<int>" },
		{ "(anonymous namespace)::fill(char*)", "(anonymous namespace)::fill" },
		{ "void (anonymous namespace)::fill<int>(int)", "(anonymous namespace)::fill<int>" },
		{ "run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator()" },
		{ "Text::operator char const*() const", "Text::operator char const*" },
		{ "operator new[](unsigned long)", "operator new[]" },
		{ "libfoo.so.1+0x1a2b", "libfoo.so.1+0x1a2b" },
		{ "[stack cut here]", "[stack cut here]" },
	};

	for (size_t i = 0; i < LENGTH(pairs); i++)
		expect_reduced(pairs[i][0], NAME_TEMPLATES, pairs[i][1]);
}

static void library_code_is_told_from_the_users(void **state UNUSED)
{
	static const struct {
		const char *name;
		enum code_kind kind;
	} cases[] = {
		{ "void std::vector<int>::_M_realloc_insert<int>(int&&)", CODE_LIBRARY },
		{ "int* __gnu_cxx::new_allocator<int>::allocate(unsigned long)", CODE_LIBRARY },
		{ "std::vector<int> load<int>(std::string const&)", CODE_USER },
		{ "core::Engine::load(int)", CODE_USER },
		{ "alloc::raw_vec::finish_grow", CODE_RUST_LIBRARY },
		{ "<T as alloc::string::ToString>::to_string", CODE_RUST_LIBRARY },
		{ "<alloc::vec::Vec<T> as core::clone::Clone>::clone", CODE_RUST_LIBRARY },
		{ "<app::Tree as core::clone::Clone>::clone", CODE_USER },
		{ "operator new(unsigned long, std::align_val_t)", CODE_OPERATOR_NEW },
		{ "Node::operator new(unsigned long)", CODE_WRAPPER },
		{ "xmalloc.part.0", CODE_WRAPPER },
		{ "xmalloc_user", CODE_USER },
		{ "PyMem_RawMalloc", CODE_WRAPPER },
		{ "__libc_start_main_impl", CODE_STARTUP },
		{ "_start_server", CODE_USER },
		{ "main", CODE_MAIN },
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
		if (code_kind_of_function(cases[i].name) != cases[i].kind)
			fail_msg("%s is of kind %d", cases[i].name, code_kind_of_function(cases[i].name));
}

static void patterns_match_as_leaksanitizers_do(void **state UNUSED)
{
	assert_true(pattern_matches("ache", "Cache::put", false));
	assert_true(pattern_matches("^Cache*put$", "Cache::put", false));
	assert_true(pattern_matches("ab$", "abab", false));
	assert_true(pattern_matches("a*c", "abc", true));
	assert_true(pattern_matches("operator[]", "M::operator[](int)", false));
	assert_false(pattern_matches("^ache", "Cache::put", false));
	assert_false(pattern_matches("put*Cache", "Cache::put", false));
	assert_false(pattern_matches("^ab*b$", "ab", false));
	assert_false(pattern_matches("ache", "Cache", true));
	assert_false(pattern_matches("*", "", false));
}

static void a_runtime_is_known_by_its_file_in_any_release(void **state UNUSED)
{
	static const struct {
		const char *path;
		enum module_kind kind;
	} cases[] = {
		{ "/usr/lib64/libc.so.6", MODULE_LIBC },
		{ "/lib/x86_64-linux-gnu/libc-2.31.so", MODULE_LIBC },
		{ "/usr/lib64/libpthread-2.28.so", MODULE_LIBC },
		{ "/usr/lib64/libnss_files-2.28.so", MODULE_LIBC },
		{ "/usr/lib/x86_64-linux-gnu/gconv/UTF-16.so", MODULE_LIBC },
		{ "/usr/lib64/ld-2.28.so", MODULE_LOADER },
		{ "/lib/ld-linux-aarch64.so.1", MODULE_LOADER },
		{ "/usr/lib64/libgcc_s-8-20210514.so.1", MODULE_CXX_RUNTIME },
		{ "/usr/lib64/libstdc++.so.6.0.25", MODULE_CXX_RUNTIME },
		{ "/venv/torch.libs/libgomp-a34b3233.so.1", MODULE_OPENMP },
		{ "/rust/lib/libstd-8e138eaf26ebb4a8.so", MODULE_OTHER_RUNTIME },
		{ "/usr/lib/libc-client.so.2007e", MODULE_OF_USER },
		{ "/opt/app/libc.solver.so", MODULE_OF_USER },
		{ "/opt/app/libdl-face.so", MODULE_OF_USER },
		{ "/opt/app/libstd-extras.so", MODULE_OF_USER },
		{ "/usr/bin/ld", MODULE_OF_USER },
		{ "/home/me/gconv/plugin.so", MODULE_OF_USER },
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
		if (module_kind_of(cases[i].path) != cases[i].kind)
			fail_msg("%s is of kind %d", cases[i].path, module_kind_of(cases[i].path));
}

/* Few letters make patterns share fragments and match often. */
static char *random_text(unsigned *seed, const char *alphabet, unsigned longest)
{
	size_t length = rand_r(seed) % (longest + 1);
	char *text = xcalloc(length + 1, 1);

	for (size_t i = 0; i < length; i++)
		text[i] = alphabet[rand_r(seed) % strlen(alphabet)];
	return text;
}

static void a_set_finds_the_pattern_that_trying_each_finds(void **state UNUSED)
{
	static const char *const alphabets[] = { "ab", "aaabbb*", "ab\xff*^$", "aaaaaaab$^" };
	enum { ROUNDS = 400, PATTERNS = 24, TEXTS = 200 };
	unsigned seed = 1, matched = 0;

	for (unsigned round = 0; round < ROUNDS; round++) {
		const char *alphabet = alphabets[round % LENGTH(alphabets)];
		size_t count = 1 + rand_r(&seed) % PATTERNS;
		char *patterns[PATTERNS];
		struct pattern_set set;

		for (size_t i = 0; i < count; i++) {
			char *middle = random_text(&seed, alphabet, 9), *end = random_text(&seed, alphabet, 5);

			patterns[i] = xasprintf("%s%s%s%s", rand_r(&seed) % 4 ? "" : "^", middle, end,
			                        rand_r(&seed) % 4 ? "" : "$");
			free(middle);
			free(end);
		}
		pattern_set_init(&set, (const char *const *)patterns, count);
		for (size_t i = 0; i < TEXTS; i++) {
			char *text = i < count ? xstrdup(patterns[i]) : random_text(&seed, alphabet, 24);
			uint32_t first = 0;

			for (size_t number = count; number > 0; number--)
				first = pattern_matches(patterns[number - 1], text, false) ? number : first;
			assert_int_equal(pattern_set_first_match(&set, text), first);
			matched += first > 0;
			free(text);
		}
		pattern_set_destroy(&set);
		while (count > 0)
			free(patterns[--count]);
	}
	assert_true(matched > ROUNDS * TEXTS / 10 && matched < ROUNDS * TEXTS * 9 / 10);
}

static void suppression_files_are_read_as_people_save_them(void **state UNUSED)
{
	static const char text[] =
		"\xef\xbb\xbf# why\r\n\r\n  leak:first \t\r\nLeak : {lambda()#1}  # remark\rleak:a b\xc2\xa0";
	suppression_rules rules = { 0 };
	struct xt_error err;

	assert_true(suppression_rules_parse(&rules, "s.txt", text, strlen(text), &err));
	assert_int_equal(rules.count, 3);
	assert_string_equal(rules.items[0].pattern, "first");
	assert_string_equal(rules.items[1].pattern, "{lambda()#1}");
	assert_string_equal(rules.items[2].pattern, "a b");
	suppression_rules_destroy(&rules);
}

static void a_wrong_suppression_is_named_by_its_line(void **state UNUSED)
{
	static const char text[] = "leak:a\r\n\r\nrace:b\r\nleak:\r\n";
	suppression_rules rules = { 0 };
	struct xt_error err;

	assert_false(suppression_rules_parse(&rules, "s.txt", text, strlen(text), &err));
	assert_string_equal(err.text, "s.txt:3: expected leak:PATTERN: \"race:b\"");
	suppression_rules_destroy(&rules);
}

static void a_fitted_name_keeps_its_crate_and_type(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "<shop::orders::Ledger as core::clone::Clone>::clone", "shop::orders::Ledger::clone" },
		{ "shop::storage::engine::pages::Ledger::append", "shop::...pages::Ledger::append" },
		{ "shop::storage::AVeryLongNameOfSomeTypeOfOurs::append", "shop::...AVeryLongNameO...append" },
		{ "one_very_long_name_without_any_scope_at_all", "one_very_long_na..._scope_at_all" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO_FREE char *fitted = function_name_fit(cases[i][0], 32);

		assert_string_equal(fitted, cases[i][1]);
	}
}

static void budgets_are_read_or_refused(void **state UNUSED)
{
	static const char *const wrong[] = { "peak",
		                             "peak=",
		                             "peak=-1",
		                             "rss=1",
		                             "peak=+%",
		                             "peak=1x",
		                             "allocations=1MiB",
		                             "allocations=1.000",
		                             "allocations=1,000",
		                             "peak=5%%",
		                             "peak=++5" };
	struct budget budget;

	assert_true(budget_parse("peak=200 MiB", &budget) && budget.kind == BUDGET_ABSOLUTE &&
	            budget.amount == 200 << 20);
	assert_true(budget_parse("allocations=+1k", &budget) && budget.kind == BUDGET_INCREASE &&
	            budget.amount == 1000);
	assert_true(budget_parse("leaked = +2.5%", &budget) && budget.kind == BUDGET_PERCENT &&
	            budget.amount == 2500000);
	for (size_t i = 0; i < LENGTH(wrong); i++)
		if (budget_parse(wrong[i], &budget))
			fail_msg("%s is accepted", wrong[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(templates_are_emptied_and_operators_survive),
		cmocka_unit_test(signatures_and_suffixes_do_not_matter_for_matching),
		cmocka_unit_test(library_code_is_told_from_the_users),
		cmocka_unit_test(patterns_match_as_leaksanitizers_do),
		cmocka_unit_test(a_runtime_is_known_by_its_file_in_any_release),
		cmocka_unit_test(a_set_finds_the_pattern_that_trying_each_finds),
		cmocka_unit_test(suppression_files_are_read_as_people_save_them),
		cmocka_unit_test(a_wrong_suppression_is_named_by_its_line),
		cmocka_unit_test(a_fitted_name_keeps_its_crate_and_type),
		cmocka_unit_test(budgets_are_read_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
