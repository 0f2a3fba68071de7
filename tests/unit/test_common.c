/* Sizes, durations, escaping, the hash map and the preload environment. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "common/base/bytes.h"
#include "common/base/escape.h"
#include "common/base/idmap.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/protocol/preload_env.h"

static void sizes_read_as_people_write_them(void **state UNUSED)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} good[] = { { "200M", 200000000 },
		     { "200m", 200000000 },
		     { "200 MB", 200000000 },
		     { "1.5G", 1500000000 },
		     { "200MiB", 209715200 },
		     { "200Mi", 209715200 },
		     { "0", 0 },
		     { "12B", 12 } };
	static const char *const bad[] = { "", "M", "-1", "1e3", "1,000", "12Q", "1MM", "99999999999T", "0x10" };
	uint64_t bytes;

	for (size_t i = 0; i < LENGTH(good); i++) {
		assert_true(parse_bytes(good[i].text, &bytes));
		assert_int_equal(bytes, good[i].bytes);
	}
	for (size_t i = 0; i < LENGTH(bad); i++)
		assert_false(parse_bytes(bad[i], &bytes));
}

static void sizes_print_as_heaptracks_do(void **state UNUSED)
{
	assert_string_equal(format_bytes(1000).text, "1000B");
	assert_string_equal(format_bytes(-1024).text, "-1.02K");
	assert_string_equal(format_bytes(43240000).text, "43.24M");
	assert_string_equal(format_count(-1234567).text, "-1,234,567");
}

static void durations_default_to_seconds(void **state UNUSED)
{
	uint64_t ms;

	assert_true(parse_duration("30", &ms) && ms == 30000);
	assert_true(parse_duration("500ms", &ms) && ms == 500);
	assert_true(parse_duration("1.5m", &ms) && ms == 90000);
	assert_true(parse_duration("2h", &ms) && ms == 7200000);
	assert_false(parse_duration("soon", &ms) || parse_duration("5x", &ms) || parse_duration("-1s", &ms));
}

static void controls_and_broken_utf8_are_escaped(void **state UNUSED)
{
	char *text = escape_text("a\x1b[31m\n\xc3\xa9\xc2\x9b\xff");

	assert_string_equal(text, "a\\x1b[31m\\x0a\xc3\xa9\\xc2\\x9b\\xff");
	free(text);
}

static void a_cut_number_fails_the_cursor_for_good(void **state UNUSED)
{
	struct cursor in = cursor_over("\x05\xac", 2);

	assert_int_equal(cursor_varint(&in), 5);
	assert_false(in.failed);
	assert_int_equal(cursor_varint(&in), 0);
	assert_true(in.failed && cursor_sized(&in).failed);
}

static void assert_edit(const char *shim, const char *recorder, char **before, const char *expected)
{
	struct preload_edit edit = { before, shim, recorder };
	char **room = xcalloc(preload_edit_size(&edit), sizeof(*room)), joined[256] = "", *end = joined;

	edit.environment = preload_edit_apply(&edit, room);
	for (char *const *entry = edit.environment; *entry; entry++)
		end = stpcpy(stpcpy(end, *entry), "|");
	assert_string_equal(joined, expected);
	assert_true(preload_edit_is_done(&edit));
	free(room);
}

static void the_shim_goes_first_and_the_users_preloads_stay(void **state UNUSED)
{
	assert_edit("/l/libxtrack_preload.so", "r", NULL, "LD_PRELOAD=/l/libxtrack_preload.so|XTRACK_RECORDER=r|");
	assert_edit("/l/libxtrack_preload.so", "r",
	            (char *[]){ "LD_PRELOAD=a.so /old/libxtrack_preload.so:b.so", "A=1", NULL },
	            "A=1|LD_PRELOAD=/l/libxtrack_preload.so:a.so:b.so|XTRACK_RECORDER=r|");
	assert_edit("/a b/libxtrack_preload.so", "r", (char *[]){ "LD_LIBRARY_PATH=/x", NULL },
	            "LD_PRELOAD=libxtrack_preload.so|XTRACK_RECORDER=r|LD_LIBRARY_PATH=/a b:/x|");
	assert_edit(
		"/a b/libxtrack_preload.so", NULL,
		(char *[]){ "LD_PRELOAD=libxtrack_preload.so", "XTRACK_RECORDER=r", "LD_LIBRARY_PATH=/a b:/x", NULL },
		"LD_LIBRARY_PATH=/x|");
}

static void a_map_keeps_its_keys_as_it_grows(void **state UNUSED)
{
	enum { KEYS = 1200000 };
	AUTO_IDMAP map = { 0 };

	for (uint32_t id = 1; id <= KEYS; id++)
		idmap_put(&map, id % 2 ? id : hash_word(0, id), id);
	assert_int_equal(map.count, KEYS);
	for (uint32_t id = 1; id <= KEYS; id++)
		assert_int_equal(idmap_get(&map, id % 2 ? id : hash_word(0, id)), id);
	assert_int_equal(idmap_get(&map, 2), 0);
	idmap_clear(&map);
	assert_int_equal(idmap_get(&map, 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_read_as_people_write_them),
		cmocka_unit_test(sizes_print_as_heaptracks_do),
		cmocka_unit_test(durations_default_to_seconds),
		cmocka_unit_test(controls_and_broken_utf8_are_escaped),
		cmocka_unit_test(a_cut_number_fails_the_cursor_for_good),
		cmocka_unit_test(a_map_keeps_its_keys_as_it_grows),
		cmocka_unit_test(the_shim_goes_first_and_the_users_preloads_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
