#include "tests/unit/support_recording.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/drain/merge.h"

void test_recording_open(struct test_recording *test, uint64_t sample_bytes)
{
	*test = (struct test_recording){ .trace_fd = memfd_create("trace", 0) };
	recording_init(&test->recording, test->trace_fd, "imaginary", sample_bytes, false);
	test->rings_fd = process_stream_open(&test->stream, &test->recording, &test->welcome);
	if (test->trace_fd < 0 || test->rings_fd < 0)
		abort();
	test->stream.process = recording_add_process(&test->recording, (struct process){ .pid = 1 });
}

void test_recording_drain(struct test_recording *test, uint64_t now_ms)
{
	struct process_stream *stream = &test->stream;

	test->recording.now_ms = now_ms;
	merge_round(&stream, 1, now_ms);
	merge_release(stream);
}

buffer test_recording_finish(struct test_recording *test)
{
	buffer trace = { 0 };

	recording_end_process(&test->recording, test->stream.process, ENDED_EXIT, 0);
	process_stream_close(&test->stream);
	recording_finish(&test->recording);
	vec_extend(&trace, lseek(test->trace_fd, 0, SEEK_END));
	if (pread(test->trace_fd, trace.items, trace.count, 0) != (ssize_t)trace.count)
		abort();
	close(test->trace_fd);
	close(test->rings_fd);
	return trace;
}

static bool costs_are_equal(const struct costs *a, const struct costs *b)
{
	return memcmp(a->metric, b->metric, sizeof(a->metric)) == 0 && a->leaked_allocations == b->leaked_allocations &&
	       a->allocated_bytes == b->allocated_bytes;
}

static bool points_are_equal(const struct timeline_point *a, const struct timeline_point *b)
{
	bool equal = a->time_ms == b->time_ms && a->live_bytes == b->live_bytes &&
	             a->highest_bytes == b->highest_bytes && a->allocations == b->allocations &&
	             a->temporary == b->temporary && a->changes.count == b->changes.count;

	for (size_t i = 0; equal && i < a->changes.count; i++)
		equal = a->changes.items[i].stack == b->changes.items[i].stack &&
		        a->changes.items[i].live_bytes == b->changes.items[i].live_bytes;
	return equal;
}

bool ledger_costs_are_equal(const struct ledger *a, const struct ledger *b)
{
	bool equal = costs_are_equal(&a->totals, &b->totals) && a->peak_at_ms == b->peak_at_ms &&
	             a->stacks.count == b->stacks.count && a->threads.count == b->threads.count &&
	             a->processes.count == b->processes.count && a->timeline.count == b->timeline.count &&
	             memcmp(a->allocations_by_size, b->allocations_by_size, sizeof(a->allocations_by_size)) == 0 &&
	             memcmp(a->frees_by_age, b->frees_by_age, sizeof(a->frees_by_age)) == 0;

	for (size_t i = 0; equal && i < a->stacks.count; i++)
		equal = a->stacks.items[i].stack == b->stacks.items[i].stack &&
		        costs_are_equal(&a->stacks.items[i].costs, &b->stacks.items[i].costs);
	for (size_t i = 0; equal && i < a->threads.count; i++)
		equal = costs_are_equal(&a->threads.items[i], &b->threads.items[i]);
	for (size_t i = 0; equal && i < a->processes.count; i++)
		equal = costs_are_equal(&a->processes.items[i], &b->processes.items[i]);
	for (size_t i = 0; equal && i < a->timeline.count; i++)
		equal = points_are_equal(&a->timeline.items[i], &b->timeline.items[i]);
	return equal;
}

bool ledgers_are_equal(const struct ledger *a, const struct ledger *b)
{
	bool equal = ledger_costs_are_equal(a, b) && a->leaks.count == b->leaks.count;

	for (size_t i = 0; equal && i < a->leaks.count; i++)
		equal = a->leaks.items[i].stack == b->leaks.items[i].stack &&
		        a->leaks.items[i].thread == b->leaks.items[i].thread &&
		        a->leaks.items[i].bytes == b->leaks.items[i].bytes;
	return equal;
}
