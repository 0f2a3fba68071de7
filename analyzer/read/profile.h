/* What a reader makes of one trace file, xtrack's or heaptrack's, under a set of filters. */
#pragma once
#include "common/base/error.h"
#include "common/protocol/kernel_call.h"
#include "common/trace/catalog.h"
#include "common/trace/ledger.h"

/* A point in the run: a time, or the first mark of that name (for `to`: the first after `from`). */
struct time_bound {
	bool set;
	uint64_t ms;
	const char *mark; /* NULL if it is a time */
};

/* Selects blocks by their allocation. Zeroed, it selects all. The peak is then that of the selected blocks. */
struct filter {
	const char *process;  /* a pid, the file name of the program, or part of a title */
	const char *thread;   /* a tid, or a thread's name */
	const char *function; /* part of the name of a function on the stack, below main */
	struct time_bound from, to;
	uint64_t min_size, max_size;
	bool has_max_size;
};

/* If it has both allocations and frees, they are as many, and take turns. */
struct block_event {
	uint32_t stack, thread;
	uint64_t size, time_ms;
	uint64_t allocations, frees;
};

#define AT_PEAK "peak"

struct load_request {
	struct filter filter;
	bool detailed_timeline; /* more points, counts per stack, and the ages of each stack's freed blocks */
	struct time_bound at;   /* read as if the recording had ended then; the mark AT_PEAK is the ledger's peak */
	enum ledger_id ledger;
	int64_t at_bytes;  /* for the readers: with `at` a time, that ledger ends earlier if it holds so much */
	bool drops_ended;  /* what an ended process held is no longer live, and so not "leaked" */
	bool is_followed;  /* so that it is still being recorded is no gap */
	bool force_replay; /* ignore the summary */

	/* Optional. Sees each selected event of `observed_ledger` in order. Its ids are valid in `catalog` by then. */
	void (*observe)(void *observer, const struct catalog *catalog, const struct block_event *event);
	void *observer;
	enum ledger_id observed_ledger;
	/* Optional. Called now and then during a replay. */
	void (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);
	void *context;
};

/* What malloc asked of the kernel while serving the calls, frees included, made at one stack. */
struct kernel_traffic {
	uint32_t stack;
	int64_t calls[KERNEL_CALL_COUNT], bytes[KERNEL_CALL_COUNT];
};

struct rss_point {
	uint64_t time_ms, bytes; /* the highest sum over the selected processes since the point before */
};

struct profile {
	struct catalog catalog; /* a cut or damaged file adds a NOTE_INCOMPLETE that says what is missing */
	struct ledger ledgers[LEDGER_COUNT];
	uint64_t duration_ms;
	bool from_heaptrack, from_summary;
	bool unfinished; /* it has no closing packet: still being recorded, or cut */
	bool is_being_recorded;

	VEC(bool) selected_processes; /* one per catalog process: whether the process filter keeps it */
	VEC(struct kernel_traffic) kernel;
	VEC(struct rss_point) rss; /* at most 512 points */
	uint64_t peak_rss_bytes, last_rss_bytes;
	uint64_t peak_pss_bytes; /* 0 if unknown */

	bool splits_lost_row; /* a filter on time takes only some of a row of lost blocks, which cannot be told apart */
	bool ends_early;      /* at the request's `at` */

	/* The costs of all stacks of both ledgers, where those above are only a part and the trace has a summary. */
	VEC(struct stack_costs) unfiltered_stacks;
};

/*
 * Fails if the file is not a trace, has nothing intact, or a filter names what it does not hold. The message names
 * the file. Either way the caller destroys the profile. Without a filter, detail or observer, a finished xtrack trace
 * costs time in proportion to its stacks; otherwise its events are replayed.
 */
bool profile_load(struct profile *profile, const char *path, const struct load_request *request, struct xt_error *err);

/* The same for consecutive files of a rotating set, in order. profile_load() does this for the name of a set. */
bool profile_load_run(struct profile *profile, const word_list *paths, const struct load_request *request,
                      struct xt_error *err);

/* For the readers: applies the request's `at`, and sizes the tables. */
bool profile_complete(struct profile *profile, const char *path, const struct load_request *request,
                      struct xt_error *err);

/* As profile_load(), for bytes in memory; `path` is only for messages. */
bool profile_load_bytes(struct profile *profile, const char *path, const uint8_t *data, size_t size,
                        const struct load_request *request, struct xt_error *err);

void profile_destroy(struct profile *profile);
