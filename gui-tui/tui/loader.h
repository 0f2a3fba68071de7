/* Reads the trace on a thread of its own, one reading at a time, and knows when a growing trace is due again. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "analyzer/read/follower.h"
#include "gui-tui/tui/snapshot.h"

struct loader {
	int done_fd; /* readable once a reading has ended */
	bool busy;
	atomic_uint percent; /* relaxed: it is only shown */

	/* The thread's own while it is busy. Joining it hands them back. */
	pthread_t thread;
	struct snapshot_request request;
	struct snapshot *result;
	struct xt_error err;
	struct follower follower; /* so that reading a growing trace again costs only what is new */
	bool is_following;

	uint64_t started_ms, due_ms;
	uint64_t files_read; /* a hash of the traces' sizes and times when the last reading began */
};

/* Fails unless every trace is a regular file, since each is read many times. */
bool loader_init(struct loader *loader, const struct report_options *options, struct xt_error *err);

/* It must not be busy. It copies the open sets, and borrows the strings of the options. */
bool loader_start(struct loader *loader, const struct report_options *options, enum stage stage,
                  const struct idmap open[2], struct xt_error *err);

/* Whether a reading has just ended. Then *snapshot is the caller's, or NULL with the cause in loader->err. */
bool loader_finish(struct loader *loader, struct snapshot **snapshot);

/* Whether a trace has changed, and the last reading is long enough ago for following to stay cheap. */
bool loader_is_due(const struct loader *loader, const struct report_options *options);

/* Whether a trace was written to in the last few seconds. */
bool traces_are_fresh(const struct report_options *options);

/* False if reading the traces takes a replay anyway, so that a quick first look would gain nothing. */
bool traces_may_have_summary(const struct report_options *options);
