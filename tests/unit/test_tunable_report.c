/* From a process's description, through the catalog, to the rows that reports show. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "analyzer/model/tunable_rows.h"
#include "recorder/tunable_report.h"

struct recording {
	struct profile profile;
	struct tunable_report report;
	size_t warning_count;
	const char *last_warning;
};

static const struct tunable_description lenient = { .glibc_minor = 36 }, strict = { .glibc_minor = 39 };

static void keep_warning(void *context, const char *warning)
{
	struct recording *recording = context;

	recording->warning_count++;
	recording->last_warning = warning;
}

static void begin(struct recording *recording)
{
	*recording = (struct recording){ .report = { .warn = keep_warning, .context = recording }, .last_warning = "" };
	catalog_init(&recording->profile.catalog);
	/* In place of this system's loader, which may list none. */
	vec_push(&recording->report.loader.tunables,
	         (struct listed_tunable){ .name = "glibc.rtld.nns", .min = 1, .max = 16 });
}

static void end(struct recording *recording)
{
	tunable_report_destroy(&recording->report);
	profile_destroy(&recording->profile);
}

/* Spaces separate the variables. */
static void describe(struct recording *recording, uint32_t process, struct tunable_description facts,
                     const char *variables)
{
	char bytes[TUNABLE_DESCRIPTION_BYTES], *next = mempcpy(bytes, &facts, sizeof(facts));

	for (; *variables; variables++)
		*next++ = *variables == ' ' ? '\0' : *variables;
	vec_extend(&recording->profile.catalog.processes, process + 1);
	assert_true(
		tunable_report_update(&recording->report, &recording->profile.catalog, process, bytes, next - bytes));
}

/* "VALUE SOURCE xCOUNT" for each row of that name. */
static void assert_rows(const struct recording *recording, const char *name, const char *expected)
{
	tunable_rows rows = tunable_rows_of(&recording->profile);
	char text[256] = "";

	vec_for(row, &rows)
		if (strstr(row->name, name))
			snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%lld %s x%u", *text ? ", " : "",
			         (long long)row->value, row->source, row->process_count);
	assert_string_equal(text, expected);
	vec_free(&rows);
}

/* A warning of NULL means that there must be none. */
static void assert_outcome(struct tunable_description facts, const char *variables, const char *name, const char *rows,
                           const char *warning)
{
	struct recording recording;

	begin(&recording);
	describe(&recording, 0, facts, variables);
	assert_rows(&recording, name, rows);
	if (warning ? !strstr(recording.last_warning, warning) : recording.warning_count > 0)
		fail_msg("%s gives the warning \"%s\"", variables, recording.last_warning);
	end(&recording);
}

static void mallopt_beats_the_list_which_beats_a_variable(void **state UNUSED)
{
	static const char both[] = "GLIBC_TUNABLES=glibc.malloc.arena_max=2 MALLOC_ARENA_MAX=3";
	struct tunable_description called = lenient;

	called.mallopt[TUNABLE_ARENA_MAX] = (struct mallopt_record){ .value = 4, .flags = MALLOPT_TAKEN };
	assert_outcome(lenient, "MALLOC_CONF=x MALLOC_TRACE=y", "arena_max", "0 default x1", NULL);
	assert_outcome(lenient, "MALLOC_ARENA_MAX=3", "arena_max", "3 MALLOC_ARENA_MAX x1", NULL);
	assert_outcome(lenient, both, "arena_max", "2 GLIBC_TUNABLES x1", NULL);
	assert_outcome(called, both, "arena_max", "4 mallopt x1", NULL);
	assert_outcome(lenient, "GLIBC_TUNABLES=glibc.malloc.perturb=300 MALLOC_PERTURB_=3", "perturb",
	               "3 MALLOC_PERTURB_ x1", "0 to 255");
}

static void each_loader_misreads_in_its_own_way(void **state UNUSED)
{
	static const char size[] = "GLIBC_TUNABLES=glibc.malloc.tcache_max=1K",
			  colon[] = "GLIBC_TUNABLES=glibc.malloc.arena_max=2:",
			  twice[] = "GLIBC_TUNABLES=glibc.malloc.perturb=5:glibc.malloc.perturb=300";

	assert_outcome(lenient, size, "tcache_max", "1 GLIBC_TUNABLES x1", "was read as 1 by glibc 2.36; write 1024");
	assert_outcome(strict, size, "tcache_max", "1032 default x1", "had no effect");
	assert_outcome(lenient, colon, "arena_max", "2 GLIBC_TUNABLES x1", NULL);
	assert_outcome(strict, colon, "arena_max", "0 default x1", "ignores all of it");
	assert_outcome(strict, "GLIBC_TUNABLES=:glibc.malloc.perturb=5", "perturb", "5 GLIBC_TUNABLES x1", NULL);
	assert_outcome(strict, twice, "perturb", "0 default x1", "the range is");
	assert_outcome(lenient, twice, "perturb", "5 GLIBC_TUNABLES x1", "the range is");
	assert_outcome(strict, "MALLOC_PERTURB_=010", "perturb", "8 MALLOC_PERTURB_ x1", "was read as 8");
}

static void a_setting_without_effect_is_not_reported_as_set(void **state UNUSED)
{
	struct tunable_description other = lenient, secure = lenient;

	other.flags = DESCRIBED_OTHER_ALLOCATOR;
	secure.flags = DESCRIBED_SECURE;
	assert_outcome(other, "MALLOC_ARENA_MAX=1", "arena_max", "0 default x1", "another allocator");
	assert_outcome(secure, "MALLOC_ARENA_MAX=1", "arena_max", "0 default x1", "set-uid");
	assert_outcome(lenient, "MALLOC_CHECK_=3", "check", "0 default x1", "is not preloaded");
	assert_outcome(lenient, "MALLOC_TOP_PAD=0", "top_pad", "131072 default x1", "did you mean MALLOC_TOP_PAD_?");
	assert_outcome(lenient, "GLIBC_TUNABLES=arena_max=1", "malloc.arena_max", "0 default x1",
	               "glibc.malloc.arena_max?");
	assert_outcome(lenient, "GLIBC_TUNABLES=glibc.malloc.mxfast=200", "mxfast", "128 default x1", "0 to 160");
	assert_outcome(lenient, "XTRACK_TUNABLES=hugetlb=1", "malloc.hugetlb", "0 default x1", "cannot be changed");
}

static void what_malloc_uses_overrides_what_was_asked(void **state UNUSED)
{
	struct tunable_description seen = lenient;

	seen.observed_mask = 1u << TUNABLE_MMAP_THRESHOLD | 1u << TUNABLE_ARENA_MAX;
	seen.observed[TUNABLE_MMAP_THRESHOLD] = 1052672;
	assert_outcome(seen, "", "mmap_threshold", "1052672 dynamic x1", NULL);
	assert_outcome(seen, "MALLOC_ARENA_MAX=2", "arena_max", "0 default x1", "had no effect");
	seen.flags = DESCRIBED_FIXED_THRESHOLD;
	assert_outcome(seen, "", "mmap_threshold", "1052672 mallopt x1", "turns off the dynamic mmap threshold");
}

static void processes_that_are_alike_cost_nothing_and_warn_once(void **state UNUSED)
{
	struct recording recording;

	begin(&recording);
	for (uint32_t step = 0; step < 4000; step++)
		describe(&recording, step / 2, lenient, "MALLOC_TOP_PAD_=0");
	assert_int_equal(recording.profile.catalog.tunables.count, MALLOC_TUNABLE_COUNT);
	assert_int_equal(recording.warning_count, 1);
	assert_rows(&recording, "top_pad", "0 MALLOC_TOP_PAD_ x2000");
	end(&recording);
}

static void a_process_may_differ_and_change_back(void **state UNUSED)
{
	struct recording recording;

	begin(&recording);
	describe(&recording, 0, lenient, "GLIBC_TUNABLES=glibc.rtld.nns=2");
	describe(&recording, 1, lenient, "MALLOC_ARENA_MAX=2");
	describe(&recording, 2, lenient, "MALLOC_ARENA_MAX=2");
	assert_rows(&recording, "arena_max", "0 default x1, 2 MALLOC_ARENA_MAX x2");
	assert_rows(&recording, "nns", "2 GLIBC_TUNABLES x1");
	describe(&recording, 2, lenient, "GLIBC_TUNABLES=glibc.rtld.nns=2");
	assert_rows(&recording, "arena_max", "0 default x2, 2 MALLOC_ARENA_MAX x1");

	vec_extend(&recording.profile.selected_processes, 3);
	recording.profile.selected_processes.items[1] = true;
	assert_rows(&recording, "arena_max", "2 MALLOC_ARENA_MAX x1");
	assert_rows(&recording, "nns", "");
	end(&recording);
}

static void traces_that_are_added_up_keep_their_own_values(void **state UNUSED)
{
	struct recording first, second;

	begin(&first);
	begin(&second);
	describe(&first, 0, lenient, "GLIBC_TUNABLES=glibc.rtld.nns=2");
	describe(&second, 1, lenient, "MALLOC_ARENA_MAX=2");
	vec_extend(&first.profile.catalog.processes, 3);
	tunables_append(&first.profile.catalog, &second.profile.catalog, 1);
	assert_rows(&first, "arena_max", "0 default x1, 2 MALLOC_ARENA_MAX x2");
	assert_rows(&first, "nns", "2 GLIBC_TUNABLES x1");
	end(&second);
	end(&first);
}

static void bytes_of_the_wrong_size_add_nothing(void **state UNUSED)
{
	static const char bytes[TUNABLE_DESCRIPTION_BYTES + 1];
	struct recording recording;

	begin(&recording);
	assert_false(tunable_report_update(&recording.report, &recording.profile.catalog, 0, bytes, 8));
	assert_false(tunable_report_update(&recording.report, &recording.profile.catalog, 0, bytes, sizeof(bytes)));
	assert_int_equal(recording.profile.catalog.tunables.count, 0);
	end(&recording);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mallopt_beats_the_list_which_beats_a_variable),
		cmocka_unit_test(each_loader_misreads_in_its_own_way),
		cmocka_unit_test(a_setting_without_effect_is_not_reported_as_set),
		cmocka_unit_test(what_malloc_uses_overrides_what_was_asked),
		cmocka_unit_test(processes_that_are_alike_cost_nothing_and_warn_once),
		cmocka_unit_test(a_process_may_differ_and_change_back),
		cmocka_unit_test(traces_that_are_added_up_keep_their_own_values),
		cmocka_unit_test(bytes_of_the_wrong_size_add_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
