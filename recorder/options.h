/* xtrack's command line. */
#pragma once
#include <sys/types.h>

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
	pid_t pid;
	const char *output;
	bool no_follow, raw, quiet, unpool, native_only;
	enum unwinder unwinder;
	uint64_t delay_ms, duration_ms, max_trace_bytes, sample_bytes; /* 0: none */
	tunable_set tunables;
	struct leak_check_policy leak_check;
};

/* Adds to `options`, which starts zeroed. `argv` is as main() gets it. */
bool options_parse(struct options *options, char **argv, struct xt_error *err);

void options_print_help(void);
