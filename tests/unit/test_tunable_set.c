#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "common/tunables/listing.h"
#include "common/tunables/loader_list.h"
#include "common/tunables/tunable_set.h"

static void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" lacks \"%s\"", text, part);
}

static void assert_merges_to(const char *argument, const char *inherited, const char *expected)
{
	tunable_set set = { 0 };
	struct xt_error err;

	if (!tunable_set_add(&set, argument, &err))
		fail_msg("%s", err.text);

	char *merged = tunable_set_merge(&set, inherited);

	assert_string_equal(merged, expected);
	free(merged);
	tunable_set_destroy(&set);
}

static void every_spelling_names_the_same_tunable(void **state UNUSED)
{
	static const char *const spellings[] = {
		"glibc.malloc.top_pad=2", "malloc.top_pad=2", "top_pad=2",  "top-pad=2",
		"MALLOC_TOP_PAD_=2",      "MALLOC_TOP_PAD=2", "M_TOP_PAD=2"
	};

	for (size_t i = 0; i < LENGTH(spellings); i++)
		assert_merges_to(spellings[i], NULL, "glibc.malloc.top_pad=2");
	assert_merges_to("M_MMAP_MAX=0:M_CHECK_ACTION=3", NULL, "glibc.malloc.mmap_max=0:glibc.malloc.check=3");
}

static void sizes_are_powers_of_1024(void **state UNUSED)
{
	static const struct {
		const char *text;
		uint64_t value;
	} good[] = { { "0", 0 },         { "010", 10 },
		     { "0x1b", 27 },     { "64k", 65536 },
		     { "1M", 1048576 },  { "1 MiB", 1048576 },
		     { "1MB", 1048576 }, { "1.5G", 1610612736 },
		     { "-1", SIZE_MAX }, { "18446744073709551615", UINT64_MAX } };
	static const char *const bad[] = {
		"", "M", "abc", "1x", "1.5", "-2", "0x", "1MM", "18446744073709551616", "99999999T"
	};
	uint64_t value;

	for (size_t i = 0; i < LENGTH(good); i++) {
		assert_true(tunable_parse_number(slice_of(good[i].text), &value));
		assert_int_equal(value, good[i].value);
	}
	for (size_t i = 0; i < LENGTH(bad); i++)
		assert_false(tunable_parse_number(slice_of(bad[i]), &value));
}

static void merging_keeps_the_users_other_entries(void **state UNUSED)
{
	assert_merges_to("arena_max=1",
	                 "glibc.malloc.arena_max=4::glibc.rtld.nns=2:", "glibc.rtld.nns=2:glibc.malloc.arena_max=1");
	assert_merges_to("arena_max=1", "", "glibc.malloc.arena_max=1");
}

static void assert_refused(const char *argument, const char *reason)
{
	tunable_set set = { 0 };
	struct xt_error err;

	assert_false(tunable_set_add(&set, argument, &err));
	assert_contains(err.text, argument);
	assert_contains(err.text, reason);
	assert_int_equal(set.count, 0);
}

static void a_refusal_gives_the_nearest_name_or_the_range(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "arena_mx=2", "did you mean glibc.malloc.arena_max?" },
		{ "MALLOC_MAX_ARENAS=2", "did you mean glibc.malloc.arena_max?" },
		{ "glibc.rtld.arena_max=2", "did you mean glibc.malloc.arena_max?" },
		{ "colour=2", "--list-tunables" },
		{ "arena_max", "NAME=VALUE" },
		{ "arena_max=", "a number or a size" },
		{ "arena_max=0", "1 or more" },
		{ "perturb=300", "0 to 255" },
		{ "tcache_count=70000", "0 to 65535" },
		{ "mxfast=200", "0 to 160" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
}

static void assert_for_attach(const char *argument, bool possible, const char *expected)
{
	tunable_set set = { 0 };
	struct xt_error err;
	char list[128];

	assert_true(tunable_set_add(&set, argument, &err));
	assert_int_equal(tunable_set_for_attach(&set, list, sizeof(list), &err), possible);
	assert_contains(possible ? list : err.text, expected);
	tunable_set_destroy(&set);
}

static void a_running_process_takes_only_what_mallopt_can_set(void **state UNUSED)
{
	assert_for_attach("top_pad=1M:trim_threshold=-1", true,
	                  "glibc.malloc.top_pad=1048576:glibc.malloc.trim_threshold=");
	assert_for_attach("top_pad=1:tcache_count=0", false, "glibc.malloc.tcache_count cannot be changed");
	assert_for_attach("top_pad=2G", false, "at most 2147483647");
	assert_for_attach("arena_max=-1", false, "at most 2147483647");
}

static bool loader_lists_tunables(void)
{
	struct loader_list list = { 0 };
	struct xt_error err;
	bool lists = loader_list_load(&list, &err) && !list.only_mallocs;

	loader_list_destroy(&list);
	return lists;
}

static void other_namespaces_are_set_where_the_loader_lists_them(void **state UNUSED)
{
	if (!loader_lists_tunables()) {
		assert_refused("nns=2", "put others in GLIBC_TUNABLES");
		return;
	}
	assert_merges_to("nns=2:rtld.nns=3", NULL, "glibc.rtld.nns=3");
	assert_refused("mutex_spin_cout=2", "did you mean glibc.pthread.mutex_spin_count?");
	assert_refused("glibc.rtld.nns=17", "1 to 16");
	assert_for_attach("nns=2", false, "glibc.rtld.nns=2");
}

static void only_check_needs_the_debug_library(void **state UNUSED)
{
	tunable_set set = { 0 };
	struct xt_error err;

	assert_true(tunable_set_add(&set, "perturb=1:check=0", &err));
	assert_false(tunable_set_needs_debug_library(&set));
	assert_true(tunable_set_add(&set, "MALLOC_CHECK_=3", &err));
	assert_int_equal(tunable_set_needs_debug_library(&set), glibc_minor_version() >= 34);
	tunable_set_destroy(&set);
}

static void the_listing_has_real_defaults_and_present_values(void **state UNUSED)
{
	struct xt_error err;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	setenv(TUNABLES_VARIABLE, "glibc.malloc.arena_max=3:glibc.rtld.nns=9", 1);
	assert_true(tunables_print_listing(out, &err));
	unsetenv(TUNABLES_VARIABLE);
	fclose(out);
	assert_contains(text, " 3  1 or more ");
	assert_contains(text, loader_lists_tunables() ? " 9  1 to 16 " : "only malloc's are shown");
	assert_contains(text, " 128  0 to 160 ");
	assert_contains(text, "Most arenas");
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_names_the_same_tunable),
		cmocka_unit_test(sizes_are_powers_of_1024),
		cmocka_unit_test(merging_keeps_the_users_other_entries),
		cmocka_unit_test(a_refusal_gives_the_nearest_name_or_the_range),
		cmocka_unit_test(a_running_process_takes_only_what_mallopt_can_set),
		cmocka_unit_test(other_namespaces_are_set_where_the_loader_lists_them),
		cmocka_unit_test(only_check_needs_the_debug_library),
		cmocka_unit_test(the_listing_has_real_defaults_and_present_values),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
