/* xtrack's command line. */
#pragma once
#include <sys/types.h>

#include "common/base/procfs.h"
#include "common/protocol/protocol.h"
#include "common/tunables/tunable_set.h"
#include "recorder/leaks/check.h"

enum action {
	ACTION_LAUNCH,
	ACTION_ATTACH,
	ACTION_SERVE,
	ACTION_ANALYZE,
	ACTION_INTERPRET,
	ACTION_LIST_TUNABLES,
	ACTION_HELP,
	ACTION_VERSION
};

struct options {
	enum action action;
	char **words; /* the program and its arguments, or what follows --analyze or --interpret */
	pid_list pids;
	const char *output;
	bool no_follow, raw, quiet, unpool, native_only, tree, exact_order;
	unsigned recorder_threads;              /* 0: as the load calls for */
	uint64_t rotate_ms, rotate_bytes, keep; /* 0: none */
	enum unwinder unwinder;
	uint64_t delay_ms, duration_ms, max_trace_bytes, sample_bytes; /* 0: none */
	tunable_set tunables;
	struct leak_check_policy leak_check;
};

/* Adds to `options`, which starts zeroed. `argv` is as main() gets it. */
bool options_parse(struct options *options, char **argv, struct xt_error *err);

static inline bool options_rotate(const struct options *options)
{
	return options->rotate_ms || options->rotate_bytes;
}

void options_print_help(void);
