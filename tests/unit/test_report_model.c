/* The model on hand-built profiles: what recordings on one machine cannot be made to show. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "analyzer/render/formats.h"

static uint32_t module_named(struct catalog *catalog, const char *path)
{
	name_id name = names_intern(&catalog->names, path);

	vec_for(module, &catalog->modules)
		if (module->path == name)
			return module - catalog->modules.items;
	vec_push(&catalog->modules, (struct module){ .path = name });
	return catalog->modules.count - 1;
}

/* Adds a leak of one byte. The stack is "module:function module:function...", outermost first; a name may be empty. */
static void add_leak(struct profile *profile, const char *stack)
{
	static const struct costs one_byte = { .allocations = 1, .leaked_bytes = 1, .leaked_allocations = 1 };
	struct catalog *catalog = &profile->catalog;
	char *words = xstrdup(stack), *rest = words;
	uint32_t parent = 0;

	for (char *word; (word = strsep(&rest, " ")); parent = catalog->stacks.count - 1) {
		uint32_t frame = catalog->frames.count, module = module_named(catalog, strsep(&word, ":"));
		struct symbol symbol = { .function = names_intern(&catalog->names, word) };

		vec_push(&catalog->frames, (struct frame){ .offset = frame, .module = module });
		catalog_set_symbols(catalog, frame, &symbol, *word != '\0');
		vec_push(&catalog->stacks, (struct stack_node){ parent, frame });
	}
	vec_push(&profile->ledgers[LEDGER_HEAP].stacks, (struct stack_costs){ parent, one_byte });
	costs_add(&profile->ledgers[LEDGER_HEAP].totals, &one_byte, 1);
	free(words);
}

static struct profile profile_leaking(const char *stack)
{
	struct profile profile = { 0 };

	catalog_init(&profile.catalog);
	add_leak(&profile, stack);
	return profile;
}

static void build(struct report *report, struct profile profile, struct profile *baseline)
{
	struct xt_error err;

	assert_true(report_build(report, &(struct report_options){ 0 }, &profile, baseline, &err));
}

static void expect_leaked(const char *const *stacks, size_t count, int64_t bytes)
{
	for (size_t i = 0; i < count; i++) {
		struct report report;

		build(&report, profile_leaking(stacks[i]), NULL);
		if (report.totals.leaked_bytes != bytes)
			fail_msg("%s leaks %d", stacks[i], (int)report.totals.leaked_bytes);
		report_destroy(&report);
	}
}

/* These are stacks as they look when libc has only its exported names. */
static void the_runtimes_blocks_are_known_without_debug_symbols(void **state UNUSED)
{
	static const char *const stacks[] = {
		"app:main libc.so.6:puts libc.so.6:_IO_doallocbuf libc.so.6:_IO_file_doallocate",
		"app:main libc.so.6: libc.so.6: libc.so.6:__strdup",
		"app:main libc.so.6:getpwnam libc.so.6:getpwnam_r libc.so.6:",
		"app:main libstdc++.so.6:std::num_put<char>::_M_insert_int<long> libstdc++.so.6:",
		"app:main libc.so.6:setlocale libc.so.6:",
		"app:main libc.so.6:dlopen libc.so.6: ld-linux-x86-64.so.2: ld-linux-x86-64.so.2:",
		"ld-linux-x86-64.so.2: ld-linux-x86-64.so.2: libstdc++.so.6:",
		"app:main libpthread-2.28.so:pthread_create ld-2.28.so:_dl_allocate_tls",
		"app:main libdl-2.31.so:dlopen libc-2.31.so:_dl_catch_exception ld-2.31.so: ld-2.31.so:",
		"app:main libgomp.so.1:GOMP_parallel libgomp.so.1: libgomp.so.1:",
	};

	expect_leaked(stacks, LENGTH(stacks), 0);
}

static void the_users_leaks_stay_without_debug_symbols(void **state UNUSED)
{
	static const char *const stacks[] = {
		"app:main libc.so.6:",
		"app:main libc.so.6: libc.so.6:",
		"app:main libc.so.6:__strdup",
		"app:main libc.so.6:getaddrinfo libc.so.6:",
		"app:main libc.so.6:dlopen ld-linux-x86-64.so.2: plugin.so:",
		"app:main libc.so.6:dlopen ld-linux-x86-64.so.2: libc.so.6:asprintf libc.so.6:",
		"app:main libc.so.6:getpwnam app:tzar",
		"app:main libgomp.so.1:GOMP_parallel",
		"app:main libgomp.so.1:omp_alloc libgomp.so.1:",
		"app:main libomp.so.5:__kmpc_fork_call libomp.so.5:__kmp_invoke_microtask libc.so.6:__strdup",
		"ld-2.31.so: ld-2.31.so: ld-2.31.so:",
		"app:main libjemalloc.so.2:tzset",
		"libc.so.6: libc.so.6:",
		"libc.so.6: libc.so.6: libc.so.6:__strdup",
	};

	expect_leaked(stacks, LENGTH(stacks), 1);
}

static int64_t sampled_leak_of_setenv(int samples)
{
	struct profile profile = profile_leaking("app:main libc.so.6:setenv");
	struct ledger *ledger = &profile.ledgers[LEDGER_HEAP];
	struct costs estimate = { .leaked_bytes = samples * 500000, .leaked_allocations = samples * 5000 };
	struct report report;

	profile.catalog.sample_bytes = 500000;
	vec_extend(&profile.catalog.processes, 1);
	vec_extend(&profile.catalog.threads, 1);
	ledger->totals = ledger->stacks.items[0].costs = estimate;
	vec_push(&ledger->leaks,
	         (struct leak){ ledger->stacks.items[0].stack, 0, estimate.leaked_bytes, estimate.leaked_allocations });
	build(&report, profile, NULL);

	int64_t leaked = report.totals.leaked_bytes;

	report_destroy(&report);
	return leaked;
}

static void one_sample_of_a_runtimes_block_is_not_taken_for_many_calls(void **state UNUSED)
{
	assert_int_equal(sampled_leak_of_setenv(1), 0);
	assert_int_equal(sampled_leak_of_setenv(3), 1500000);
}

static void stacks_match_across_suffixes_and_runtimes(void **state UNUSED)
{
	struct profile before = profile_leaking("old:_start libc.so.6:__libc_start_main libc.so.6: old:main "
	                                        "old:app::load::h0123456789abcdef old:parse libc.so.6:__strdup");
	struct report report;

	build(&report,
	      profile_leaking("new:main new:app::load::hfedcba9876543210 new:parse new:parse.part.0 libc.so.6:strdup"),
	      &before);
	assert_int_equal(report.row_count, 1);
	assert_int_equal(report.rows[0].costs.leaked_bytes, 0);
	assert_int_equal(report.sites.items[0]->change, SITE_KEPT);
	report_destroy(&report);
}

static void a_walk_leaves_out_new_and_the_start_of_the_thread(void **state UNUSED)
{
	static const char *const expected[] = { "app+0x6", "qsort", "work" };
	struct report report;
	struct display_frame frame;
	size_t count = 0;
	struct profile profile =
		profile_leaking("libc.so.6: libc.so.6: libstdc++.so.6: app:work libc.so.6:qsort app: libstdc++.so.6:x");

	vec_last(&profile.catalog.symbols)->function =
		names_intern(&profile.catalog.names, "operator new(unsigned long)");
	build(&report, profile, NULL);
	for (struct frame_walk walk = report_walk(&report, report.rows[0].stack); frame_walk_next(&walk, &frame);
	     count++)
		assert_string_equal(frame.function, count < LENGTH(expected) ? expected[count] : "");
	assert_int_equal(count, LENGTH(expected));
	assert_string_equal(report_site_of(&report, 5)->where.function, "work");
	report_destroy(&report);
}

static void every_report_says_what_is_missing(void **state UNUSED)
{
	static void (*const writers[])(FILE *, const struct report *,
	                               const struct section_options *) = { write_text_report, write_json_report,
		                                                           write_markdown_report };
	static const char *const phrases[] = { "12 events were lost", "3 blocks were freed without",
		                               "covers a window",     "(detached)",
		                               "signal KILL",         "A static child ran." };
	struct section_options options = default_section_options();
	struct profile profile = profile_leaking("app:main");
	struct report report;

	profile.catalog.lost_events = 12;
	profile.catalog.missed_frees = 3;
	profile.catalog.windowed = true;
	vec_push(&profile.catalog.processes, (struct process){ .pid = 1, .ending = ENDED_DETACHED });
	vec_push(&profile.catalog.processes, (struct process){ .pid = 2, .ending = ENDED_SIGNAL, .ending_code = 9 });
	catalog_note(&profile.catalog, NOTE_WARNING, "A static child ran.");
	build(&report, profile, NULL);
	assert_false(report.complete);
	for (size_t writer = 0; writer < LENGTH(writers); writer++) {
		char *text;
		size_t size;
		FILE *out = open_memstream(&text, &size);

		writers[writer](out, &report, &options);
		fclose(out);
		for (size_t i = 0; i < LENGTH(phrases); i++)
			if (!strstr(text, phrases[i]))
				fail_msg("\"%s\" is not in: %s", phrases[i], text);
		free(text);
	}
	report_destroy(&report);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_runtimes_blocks_are_known_without_debug_symbols),
		cmocka_unit_test(the_users_leaks_stay_without_debug_symbols),
		cmocka_unit_test(one_sample_of_a_runtimes_block_is_not_taken_for_many_calls),
		cmocka_unit_test(stacks_match_across_suffixes_and_runtimes),
		cmocka_unit_test(a_walk_leaves_out_new_and_the_start_of_the_thread),
		cmocka_unit_test(every_report_says_what_is_missing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
