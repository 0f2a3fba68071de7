#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "analyzer/export/sink.h"
#include "analyzer/read/heaptrack/short_names.h"
#include "common/protocol/limits.h"
#include "tests/unit/assert_between.h"

#define HEADER "v 10400 3\nX ./demo 7\nI 1000 100000\n"
/* `grow` is inlined into `load`, which `main` calls. */
#define STACKS                                                                                                         \
	"s 9 /opt/demo\ns 4 main\ns b /src/demo.c\ns 4 grow\ns 4 load\ns f linux-vdso.so.1\n"                          \
	"i 401150 1 2 3 1e\nt 1 0\ni 401200 1 4 3 a 5 3 14\nt 2 1\n"
#define EVENTS "a 400 2\n+ 0\na 10 1\n+ 1\n- 1\nc a\nR 200\n+ 0\n- 0\nc 3e7\n"
#define CLOSING "\n# strings: 6\n# ips: 2\n"
#define DEMO HEADER STACKS EVENTS CLOSING

static struct profile profile;
static struct load_request request;
static struct xt_error err;
static buffer file;
static const struct costs *const totals = &profile.ledgers[LEDGER_HEAP].totals;

static int reset(void **state UNUSED)
{
	profile_destroy(&profile);
	request = (struct load_request){ 0 };
	vec_free(&file);
	return 0;
}

static bool load_bytes(const void *data, size_t size)
{
	profile_destroy(&profile);
	return profile_load_bytes(&profile, "old.trace", data, size, &request, &err);
}

static bool load(const char *text)
{
	return load_bytes(text, strlen(text));
}

static bool load_file(void)
{
	return load_bytes(file.items, file.count);
}

/* Adds one gzip member or zstd frame to the file: the start, the middle that many times, and the end. */
static void append(enum compression compression, const char *start, const char *middle, size_t times, const char *end)
{
	char *bytes;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);
	struct sink sink;

	sink_init(&sink, (struct export_file){ out, "memory" }, compression);
	sink_print(&sink, "%s", start);
	for (size_t i = 0; i < times; i++)
		sink_print(&sink, middle, i + 1, i + 1);
	sink_print(&sink, "%s", end);
	assert_true(sink_finish(&sink, &err));
	sink_destroy(&sink);
	assert_int_equal(fclose(out), 0);
	buffer_bytes(&file, bytes, size);
	free(bytes);
}

static const char *text_of(name_id name)
{
	return catalog_text(&profile.catalog, name);
}

static bool has_note(enum note_level level, const char *part)
{
	vec_for(note, &profile.catalog.notes)
		if (note->level == level && strstr(text_of(note->text), part))
			return true;
	return false;
}

static void assert_totals(int64_t allocations, int64_t temporary, int64_t peak_bytes, int64_t leaked_bytes)
{
	assert_int_equal(totals->allocations, allocations);
	assert_int_equal(totals->temporary, temporary);
	assert_int_equal(totals->peak_bytes, peak_bytes);
	assert_int_equal(totals->leaked_bytes, leaked_bytes);
}

static void assert_refused(bool loaded, const char *part)
{
	assert_false(loaded);
	if (strncmp(err.text, "old.trace: ", strlen("old.trace: ")) != 0 || !strstr(err.text, part))
		fail_msg("'%s' lacks the path or '%s'", err.text, part);
}

static void fills_the_catalog_and_the_costs(void **state UNUSED)
{
	assert_true(load(DEMO));
	assert_totals(3, 2, 2048, 1024);
	assert_int_equal(profile.catalog.notes.count, 0);
	assert_int_equal(profile.duration_ms, 1000);
	assert_int_equal(profile.peak_rss_bytes, 0x200 * 0x1000);
	assert_string_equal(text_of(profile.catalog.command), "./demo 7");
	assert_false(profile.catalog.windowed);

	const struct frame *frame = catalog_frame_of(&profile.catalog, 2);
	const struct symbol *symbols = &profile.catalog.symbols.items[frame->first_symbol];

	assert_string_equal(text_of(profile.catalog.modules.items[frame->module].path), "/opt/demo");
	assert_int_equal(frame->symbol_count, 2);
	assert_string_equal(text_of(symbols[0].function), "grow");
	assert_string_equal(text_of(symbols[1].function), "load");
	assert_int_equal(symbols[1].line, 20);
}

static void older_formats_have_no_lengths(void **state UNUSED)
{
	static const char *const versions[] = { "v 10000 1\n", "v 10200\n", "v 10100 2\n" };

	for (size_t i = 0; i < LENGTH(versions); i++) {
		file.count = 0;
		append(COMPRESSION_NONE, versions[i], "", 0, "X a\ns 3 abc\ni 1 0 1\nt 1 0\na 8 1\n+ 0\n" CLOSING);
		assert_true(load_file());
		assert_totals(1, 0, 8, 8);
		assert_string_equal(text_of(profile.catalog.symbols.items[0].function), "3 abc");
	}
}

static void compressed_parts_may_split_a_line(void **state UNUSED)
{
	for (int compression = COMPRESSION_GZIP; compression <= COMPRESSION_ZSTD; compression++) {
		file.count = 0;
		append(compression, HEADER STACKS EVENTS, "+ 1\n- 1\n", 100000, "+");
		append(compression, " 1\n", "", 0, CLOSING);
		assert_true(load_file());
		assert_totals(100004, 100002, 2048, 1040);
		assert_true(catalog_is_complete(&profile.catalog));
	}
}

static void a_free_of_kind_0_after_a_free_is_temporary_as_in_heaptrack(void **state UNUSED)
{
	assert_true(load(HEADER "a 1 0\n+ 0\na 2 0\n+ 1\n+ 1\n- 1\n- 1\n- 0\n" CLOSING));
	assert_totals(3, 2, 5, 0);
}

static void reads_attachment_suppressions_and_commands_of_several_lines(void **state UNUSED)
{
	assert_true(load("v 10400 3\nX python -c import os\nif x:\n\tm = 1\nI 1000 1\nA\n"
	                 "S 8 leak:foo\nS leak:bar\nS 0 \n" STACKS EVENTS CLOSING));
	assert_totals(3, 2, 2048, 1024);
	assert_true(profile.catalog.windowed);
	assert_string_equal(text_of(profile.catalog.command), "python -c import os\nif x:\n\tm = 1");
	assert_int_equal(profile.catalog.suppressions.count, 2);
	assert_string_equal(text_of(profile.catalog.suppressions.items[0]), "leak:foo");
	assert_string_equal(text_of(profile.catalog.suppressions.items[1]), "leak:bar");
}

static void rss_points_are_bounded_and_keep_the_highest(void **state UNUSED)
{
	uint64_t highest = 0;

	append(COMPRESSION_NONE, HEADER "R 100000\n", "c %zx\nR %zx\n", 5000, CLOSING);
	assert_true(load_file());
	assert_between(profile.rss.count, 256, 512);
	assert_int_equal(vec_last(&profile.rss)->bytes, 5000 * 0x1000);
	vec_for(point, &profile.rss)
		highest = MAX(highest, point->bytes);
	assert_int_equal(highest, UINT64_C(0x100000) * 0x1000);
}

static void what_cannot_be_read_is_refused_with_a_way_out(void **state UNUSED)
{
	assert_refused(load("v 10400 3\nx 4 /bin\nX a\n"), "--interpret");
	assert_refused(load(HEADER "m 1 -\n"), "--interpret");
	assert_refused(load("v 20000 4\nX a\n"), "format 4 is newer");
	assert_refused(load("v 9900 0\nX a\n"), "format 0");
	assert_refused(load("X ./demo\ns main\n"), "format 0");
	assert_refused(load("very plain text\n"), "not a trace");
}

static void a_cut_at_any_byte_is_never_complete(void **state UNUSED)
{
	for (int compression = COMPRESSION_NONE; compression <= COMPRESSION_ZSTD; compression++) {
		size_t readable = 0;

		file.count = 0;
		append(compression, DEMO, "", 0, "");
		for (size_t size = 1; size < file.count; size++) {
			if (!load_bytes(file.items, size))
				continue;
			readable++;
			assert_true(has_note(NOTE_INCOMPLETE, "cut short"));
			assert_between(totals->allocations, 1, 3);
		}
		assert_true(readable > 0);
	}
}

static void a_wrong_checksum_is_reported(void **state UNUSED)
{
	for (int compression = COMPRESSION_GZIP; compression <= COMPRESSION_ZSTD; compression++) {
		file.count = 0;
		append(compression, HEADER STACKS EVENTS, "+ 1\n- 1\n", 100000, CLOSING);
		*vec_last(&file) ^= 1;
		assert_true(load_file());
		assert_true(has_note(NOTE_INCOMPLETE, "earlier lines may be wrong"));
	}
}

static void reading_stops_at_a_damaged_line(void **state UNUSED)
{
	static const char *const lines[] = {
		"+ 2\n",
		"- 1\n",
		"+\n",
		"+ 0 0\n",
		"+ 0x\n",
		"+ 10000000000000000\n",
		"a 1 3\n",
		"t 3 0\n",
		"t 1 3\n",
		"i 1 7\n",
		"i 1 1 2 3\n",
		"a ffffffffffffffff 0\n",
		"s 5 abc\n",
		"X two\n",
		"\x01\n",
		"v 1 3\n",
		"c fffffffffffff\n",
		"R ffffffffffffffff\n",
	};

	for (size_t i = 0; i < LENGTH(lines); i++) {
		file.count = 0;
		append(COMPRESSION_NONE, HEADER STACKS EVENTS, lines[i], 1, "+ 0\n" CLOSING);
		assert_true(load_file());
		assert_true(has_note(NOTE_INCOMPLETE, "damaged at line 24"));
		assert_totals(3, 2, 2048, 1024);
	}
	assert_refused(load(HEADER "+ 0\n" CLOSING), "damaged at line 4");
}

static void a_large_file_is_read_in_order_up_to_the_damage(void **state UNUSED)
{
	append(COMPRESSION_ZSTD, HEADER "a 0 0\n", "a %zx 0\n+ %zx\n", 200000, "- 0\n");
	append(COMPRESSION_ZSTD, "", "a %zx 0\n+ %zx\n", 200000, CLOSING);
	assert_true(load_file());
	assert_true(has_note(NOTE_INCOMPLETE, "damaged at line 400005"));
	assert_false(has_note(NOTE_INCOMPLETE, "earlier lines"));
	assert_totals(200000, 0, 20000100000, 20000100000);
	*vec_last(&file) ^= 1;
	assert_true(load_file());
	assert_true(has_note(NOTE_INCOMPLETE, "earlier lines"));
}

static void other_writers_need_no_closing_comments(void **state UNUSED)
{
	assert_true(load(HEADER "a 8 0\n+ 0\nZ later\nc 1\n"));
	assert_true(catalog_is_complete(&profile.catalog));
	assert_true(has_note(NOTE_INFO, "closing comments"));
	assert_true(has_note(NOTE_WARNING, "unknown type were skipped: 1, from line 6"));
}

static void filters_select_or_say_why_not(void **state UNUSED)
{
	request.filter = (struct filter){ .function = "load", .process = "demo" };
	assert_true(load(DEMO));
	assert_totals(2, 1, 2048, 1024);
	request.filter = (struct filter){ .has_max_size = true, .max_size = 16 };
	assert_true(load(DEMO));
	assert_totals(1, 1, 16, 0);
	request.filter = (struct filter){ .thread = "0" };
	assert_refused(load(DEMO), "does not record threads");
	request.filter = (struct filter){ .process = "other" };
	assert_refused(load(DEMO), "no process");
}

static void a_time_window_is_exact_or_labelled(void **state UNUSED)
{
	request.filter = (struct filter){ .from = { true, 100, NULL }, .to = { true, 200, NULL } };
	assert_true(load(HEADER "a 1 0\n+ 0\nc 64\n- 0\na 10 0\n+ 1\na 100 0\n+ 2\nc c8\n+ 0\n- 1\n" CLOSING));
	assert_totals(2, 0, 0x110, 0x100);
	assert_int_equal(profile.catalog.notes.count, 0);

	assert_true(load(HEADER "a 8 0\n+ 0\nc 64\n+ 0\n+ 0\nc c8\n+ 0\n- 0\n- 0\n" CLOSING));
	assert_int_equal(totals->allocations, 2);
	assert_int_equal(totals->leaked_bytes, 8);
	assert_true(has_note(NOTE_WARNING, "frees in doubt: 2"));
}

static void rust_names_are_tidied(void **state UNUSED)
{
	static const char *const names[][2] = {
		{ "alloc::raw_vec::RawVec$LT$T$C$A$GT$::grow_one::hd25bd395f269c04e",
		  "alloc::raw_vec::RawVec<T,A>::grow_one" },
		{ "_$LT$a..B$u20$as$u20$c..D$GT$::f::_$u7b$$u7b$closure$u7d$$u7d$::h39ef8a9660df260d",
		  "<a::B as c::D>::f::{{closure}}" },
		{ "_ZN4shop4Cart3add17h5ac4d0cebe77897fE.llvm.6382", "shop::Cart::add" },
#ifndef XTRACK_OLD_RUST_DEMANGLER
		{ "_RNvNtCs1234_4shop4cart3add", "shop::cart::add" },
#endif
		{ "_RINvC1a1fFGzzzzzzzzzz_EuE", NULL },
		{ "ns::hash(int)", NULL },
	};

	for (size_t i = 0; i < LENGTH(names); i++) {
		file.count = 0;
		append(COMPRESSION_NONE, "v 10100 2\ns ", names[i][0], 1, "\ni 1 0 1\n" CLOSING);
		assert_true(load_file());
		assert_string_equal(text_of(profile.catalog.symbols.items[0].function), names[i][names[i][1] != NULL]);
	}
}

static void load_inlined(const char *release, const char *inlined, const char *caller)
{
	char *text = xasprintf("v %s 2\ns %s\ns %s\ns a.cpp\ni 1 0 1 3 a 2 3 14\n" CLOSING, release, inlined, caller);

	assert_true(load_bytes(text, strlen(text)));
	free(text);
}

static void an_inlined_function_is_not_named_under_its_caller(void **state UNUSED)
{
	static const char *const rows[][4] = {
		{ "10500", "outer::inner", "outer", "inner" },
		{ "10500", "outer::middle::inner", "outer::middle", "inner" },
		{ "10500", "a::f(int) const::operator()", "a::f(int) const", "operator()" },
		{ "10500", "f<a::b>::g<void (*)(a::b)>", "f<a::b>", "g<void (*)(a::b)>" },
		{ "10500", "shop::lost::inner", "shop::", "inner" },
		{ "10500", "shop::Crate::fill", "shop::load", NULL },
		{ "10500", "main::$_0::operator()() const", "main", NULL },
		{ "10500", "shop::open(int)", "shop::", NULL },
		{ "10400", "shop::main::{{closure}}", "shop::main", NULL },
	};

	for (size_t i = 0; i < LENGTH(rows); i++) {
		load_inlined(rows[i][0], rows[i][1], rows[i][2]);
		assert_string_equal(text_of(profile.catalog.symbols.items[0].function), rows[i][3] ?: rows[i][1]);
		assert_string_equal(text_of(profile.catalog.symbols.items[1].function), rows[i][2]);
	}
}

static void a_short_name_is_completed_only_by_one_that_fits(void **state UNUSED)
{
	static const struct {
		const char *short_name, *full_name;
		bool fits;
	} rows[] = {
		{ "fill", "shop::Crate::fill", true },
		{ "shop::Crate::fill", "shop::(anonymous namespace)::Crate::fill(int)", true },
		{ "main::operator()", "main::{lambda}::operator()", true },
		{ "pack<long int>", "void pack<long>(long)", true },
		{ "shop::", "shop::count_stock", true },
		{ "shop::", "depot::count_stock", false },
		{ "Crate::fill", "BigCrate::fill", false },
		{ "fill(int)", "Crate::fill(int)", false },
		{ "fill", "refill", false },
	};

	for (size_t i = 0; i < LENGTH(rows); i++) {
		load_inlined("10400", rows[i].full_name, "main");

		struct profile full = profile;

		full.from_heaptrack = false;
		profile = (struct profile){ 0 };
		load_inlined("10500", rows[i].short_name, "main");
		short_names_complete(&full, &profile);
		assert_string_equal(text_of(profile.catalog.symbols.items[0].function),
		                    rows[i].fits ? rows[i].full_name : rows[i].short_name);
		profile_destroy(&full);
	}
}

static void a_huge_name_is_shortened(void **state UNUSED)
{
	append(COMPRESSION_ZSTD, HEADER "s 100000 ", "0123456789abcdef", 0x10000,
	       "\ni 1 0 1\nt 1 0\na 8 1\n+ 0\n" CLOSING);
	assert_true(load_file());
	assert_true(catalog_is_complete(&profile.catalog));
	assert_int_equal(strlen(text_of(profile.catalog.symbols.items[0].function)), LIMIT_NAME_BYTES);
	assert_totals(1, 0, 8, 8);
}

static void depth_is_limited(void **state UNUSED)
{
	append(COMPRESSION_NONE, HEADER "i 1 0\nt 1 0\n", "t 1 %zx\n", LIMIT_STACK_FRAMES, CLOSING);
	assert_true(load_file());
	file.count = 0;
	append(COMPRESSION_NONE, HEADER "i 1 0\nt 1 0\n", "t 1 %zx\n", LIMIT_STACK_FRAMES + 1, CLOSING);
	assert_refused(load_file(), "deeper than the limit");
}

static void a_small_file_cannot_demand_large_tables(void **state UNUSED)
{
	append(COMPRESSION_ZSTD, HEADER STACKS, "t 1 0\n", 1200000, CLOSING);
	assert_refused(load_file(), "decompress it first");
	file.count = 0;
	append(COMPRESSION_NONE, HEADER STACKS, "t 1 0\n", 1200000, CLOSING);
	assert_true(load_file());
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, reset)
	const struct CMUnitTest tests[] = {
		TEST(fills_the_catalog_and_the_costs),
		TEST(older_formats_have_no_lengths),
		TEST(compressed_parts_may_split_a_line),
		TEST(a_free_of_kind_0_after_a_free_is_temporary_as_in_heaptrack),
		TEST(reads_attachment_suppressions_and_commands_of_several_lines),
		TEST(rss_points_are_bounded_and_keep_the_highest),
		TEST(what_cannot_be_read_is_refused_with_a_way_out),
		TEST(a_cut_at_any_byte_is_never_complete),
		TEST(a_wrong_checksum_is_reported),
		TEST(reading_stops_at_a_damaged_line),
		TEST(a_large_file_is_read_in_order_up_to_the_damage),
		TEST(other_writers_need_no_closing_comments),
		TEST(filters_select_or_say_why_not),
		TEST(a_time_window_is_exact_or_labelled),
		TEST(rust_names_are_tidied),
		TEST(an_inlined_function_is_not_named_under_its_caller),
		TEST(a_short_name_is_completed_only_by_one_that_fits),
		TEST(a_huge_name_is_shortened),
		TEST(depth_is_limited),
		TEST(a_small_file_cannot_demand_large_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
