/* What the recorder learns from addresses, symbols and /proc, which a replay of the events cannot. */
#pragma once
#include "common/base/names.h"
#include "common/trace/ids.h"

/* The numbers are part of the trace format: only add to the end. */
enum observation_kind {
	OBSERVED_TITLE,       /* `name` is the command line as the process rewrote it */
	OBSERVED_PEAK_PSS,    /* `bytes`, of all processes together */
	OBSERVED_REGROWTH,    /* of a stack, in all processes, for sizes within one power of two */
	OBSERVED_UNTOUCHED,   /* of a stack in a process */
	OBSERVED_OLDER_FREES, /* `bytes` that the process freed in blocks from before an attach, a delay or its fork */
	OBSERVED_TURNOVER,    /* `bytes` of a stack's live blocks that only replace such blocks */
	OBSERVED_CPU_TIME,    /* so far; a process's readings are adjacent, and in order */
	OBSERVED_TWIN,        /* the linker folded the function `other_name` into `name` */
	OBSERVATION_KIND_COUNT,
};

enum { OBSERVATION_VALUES = 4 };

struct observation {
	enum observation_kind kind;
	enum process_id process;
	enum stack_id stack;
	name_id name, other_name;
	union {
		uint64_t values[OBSERVATION_VALUES];
		uint64_t bytes;
		struct {
			uint64_t grown;    /* blocks that replaced a smaller one */
			uint64_t outgrown; /* blocks that a larger one replaced */
			uint64_t largest_bytes;
		} regrowth;
		struct {
			uint64_t held_bytes, untouched_bytes, blocks;
			uint64_t rss_bytes; /* of the process at that moment */
		} untouched;
		struct {
			uint64_t time_ms, used_ms;
		} cpu;
	};
};

typedef VEC(struct observation) observation_list;
