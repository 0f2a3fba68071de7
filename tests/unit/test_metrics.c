/* The table of metrics, and that trace format 1 does not change with it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "analyzer/read/profile.h"
#include "common/trace/scanner.h"
#include "common/trace/summary.h"

#define RELEASED_TRACE "tests/traces/format-1.zst"

static void every_list_has_every_metric(UNUSED void **state)
{
	unsigned in_reports = 0, in_columns = 0;
	char names[256], *end = names;

	for (int i = 0; i < METRIC_COUNT; i++) {
		end = stpcpy(stpcpy(end, i == 0 ? "" : i + 1 < METRIC_COUNT ? ", " : " or "), metrics[i].name);
		in_reports |= 1u << metrics_in_report_order[i];
		in_columns |= 1u << metrics_in_column_order[i];
	}
	assert_string_equal(names, METRIC_NAMES);
	assert_int_equal(in_reports, (1u << METRIC_COUNT) - 1);
	assert_int_equal(in_columns, (1u << METRIC_COUNT) - 1);
}

/* Decompressed, since zstd's output depends on its version. */
static buffer summary_bytes(const char *path)
{
	struct mapped_file file;
	struct trace_scanner scanner;
	struct xt_error err;
	buffer bytes = { 0 };

	assert_true(mapped_file_open(&file, path, &err) && trace_scanner_init(&scanner, &file, path, &err));
	while (trace_scanner_next(&scanner)) {
		if (scanner.type - PACKET_SUMMARY < LEDGER_COUNT) {
			assert_true(trace_scanner_unpack(&scanner));
			for (struct cursor *in = scanner.sections; in < scanner.sections + SUMMARY_HISTORY_COUNT;
			     in++) {
				buffer_varint(&bytes, cursor_left(in));
				if (cursor_left(in) > 0)
					buffer_bytes(&bytes, in->next, cursor_left(in));
			}
		}
	}
	trace_scanner_destroy(&scanner);
	mapped_file_close(&file);
	return bytes;
}

static void replayed_events_give_the_released_summary_byte_for_byte(UNUSED void **state)
{
	int fd = memfd_create("trace", 0);
	struct trace_writer *writer = trace_writer_open(fd, 0);
	struct profile profile;
	struct xt_error err;
	char path[32];

	assert_true(profile_load(&profile, RELEASED_TRACE, &(struct load_request){ .force_replay = true }, &err));
	for (enum ledger_id id = 0; id < LEDGER_COUNT; id++) {
		uint64_t *end_ms = &vec_last(&profile.ledgers[id].timeline)->time_ms, tick_ms = profile.catalog.tick_ms;

		*end_ms += (tick_ms - *end_ms % tick_ms) % tick_ms; /* the reader ends it with the run, inside a tick */
		summary_write(writer, id, &profile.ledgers[id]);
	}
	assert_int_equal(trace_writer_close(writer, true), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	buffer released = summary_bytes(RELEASED_TRACE), written = summary_bytes(path);

	assert_true(released.count > 0);
	assert_int_equal(written.count, released.count);
	assert_memory_equal(written.items, released.items, released.count);
	vec_free(&released);
	vec_free(&written);
	profile_destroy(&profile);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_list_has_every_metric),
		cmocka_unit_test(replayed_events_give_the_released_summary_byte_for_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
