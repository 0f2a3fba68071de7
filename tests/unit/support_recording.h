/* A recording of one imaginary process, kept in memory. */
#pragma once
#include "analyzer/read/profile.h"
#include "recorder/drain/process_stream.h"

struct test_recording {
	struct recording recording;
	struct process_stream stream;
	struct welcome welcome;
	int trace_fd, rings_fd;
};

void test_recording_open(struct test_recording *test, uint64_t sample_bytes);

/* One round of draining, at that time. */
void test_recording_drain(struct test_recording *test, uint64_t now_ms);

/* Ends the process and returns the finished trace. */
buffer test_recording_finish(struct test_recording *test);

/* The first leaves out the list of leaks, whose order follows the ids of the classes. */
bool ledger_costs_are_equal(const struct ledger *a, const struct ledger *b);
bool ledgers_are_equal(const struct ledger *a, const struct ledger *b);
