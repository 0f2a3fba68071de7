/* The numbers of the trace format, which docs/trace-format.md describes. Once released, none may change. */
#pragma once
#include "common/protocol/base.h"

#define TRACE_MAGIC "xtrack trace\n"
enum { TRACE_VERSION = 1 };

/* Before each frame but the first stands a label, which zstd skips: magic, length, CRC-32, frame size, frame type. */
#define LABEL_MAGIC 0x184d2a58u
enum { LABEL_LENGTH_AT = 4, LABEL_CRC_AT = 8, LABEL_SIZE_AT = 12, LABEL_TYPE_AT = 16, LABEL_BYTES = 17 };

/* Sections that make a reader allocate hold, in all, at most this much. A writer pads its labels to comply. */
enum { FREE_DEFINING_BYTES = 1 << 20, DEFINING_BYTES_PER_FILE_BYTE = 16 };

enum frame_type {
	FRAME_CATALOG = 1,
	FRAME_SAMPLES = 2,
	FRAME_EVENTS = 3,  /* plus the ledger's id */
	FRAME_SUMMARY = 5, /* plus the ledger's id */
	FRAME_END = 7,
};

/* A frame's content is a list of sections: tag, size, entries. Tags are per frame type. */
enum { MAX_SECTIONS = 24 };

enum catalog_section {
	CATALOG_NAMES,
	CATALOG_RUN,
	CATALOG_MODULES,
	CATALOG_FRAME_MODULES,
	CATALOG_FRAME_OFFSETS,
	CATALOG_SYMBOL_FRAMES,
	CATALOG_SYMBOL_NAMES,
	CATALOG_SYMBOL_LINES,
	CATALOG_STACK_PARENTS,
	CATALOG_STACK_FRAMES,
	CATALOG_PROCESSES,
	CATALOG_THREADS,
	CATALOG_MARKS,
	CATALOG_NOTES,
	CATALOG_SUPPRESSIONS,
	CATALOG_TUNABLES,
	CATALOG_SNAPSHOTS,
};

enum samples_section { SAMPLES_RSS, SAMPLES_KERNEL };

enum events_section {
	EVENTS_KIND_OWNERS,
	EVENTS_KIND_STACKS,
	EVENTS_KIND_SIZES,
	EVENTS_OPERATIONS, /* from here on, sections define nothing */
	EVENTS_AGES,
	EVENTS_ARGUMENTS,
};

enum event_operation {
	OP_FREE_LAST, /* temporary, in the tick that allocated it, and of the last allocation's kind */
	OP_NEW_KIND,  /* defines a kind and allocates one block of it */
	OP_TEMPORARY, /* the free that follows is of a temporary block */
	OP_TICKS,
	OP_END_PROCESS,
	OP_MARK,
	OP_RELEASE,
	OP_FIRST_KIND = 8, /* plus twice the kind; plus 1 for a free */
};

enum summary_section {
	SUMMARY_TOTALS,
	SUMMARY_PROCESSES,
	SUMMARY_THREADS,
	SUMMARY_ROW_STACKS,
	SUMMARY_ROW_COUNTS,
	SUMMARY_ROW_BYTES,
	SUMMARY_ROW_VARIANCES,
	SUMMARY_LEAKS,
	SUMMARY_POINTS,
	SUMMARY_CHANGE_STACKS,
	SUMMARY_CHANGE_BYTES,
};

static inline bool section_defines(unsigned frame_type, unsigned tag)
{
	bool is_events = frame_type >= FRAME_EVENTS && frame_type < FRAME_SUMMARY;

	return is_events ? tag < EVENTS_OPERATIONS : frame_type != FRAME_SAMPLES;
}
