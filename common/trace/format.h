/* The numbers of the trace format, which docs/trace-format.md describes. Once released, none may change. */
#pragma once
#include "common/protocol/base.h"

#define TRACE_MAGIC "xtrack trace\n"
enum { TRACE_VERSION = 2 };

/* What the header says about a file of a rotating set. All 0 for a whole trace. Its times start at 0, as any trace's
 * do. */
struct trace_part {
	uint64_t run;               /* the same in all its files, and not 0 */
	uint64_t index;             /* from 0 */
	uint64_t start_ms;          /* since the run began */
	uint64_t earlier_marks;     /* in the files before */
	uint64_t carried_processes; /* so many, at the start of its table, go on from the file before */
};

/* A packet is a zstd frame after a label, which zstd skips: magic, length, CRC-32, packet size, packet type. */
#define LABEL_MAGIC 0x184d2a58u
enum { LABEL_LENGTH_AT = 4, LABEL_CRC_AT = 8, LABEL_SIZE_AT = 12, LABEL_TYPE_AT = 16, LABEL_BYTES = 17 };

/* Sections that make a reader allocate hold, in all, at most this much. A writer pads its labels to comply. */
enum { FREE_DEFINING_BYTES = 1 << 20, DEFINING_BYTES_PER_FILE_BYTE = 16 };

enum packet_type {
	PACKET_CATALOG = 1,
	PACKET_SAMPLES = 2,
	PACKET_EVENTS = 3,  /* plus the ledger's id */
	PACKET_SUMMARY = 5, /* plus the ledger's id */
	PACKET_END = 7,
};

/* A packet's content is a list of sections: tag, size, entries. Tags are per packet type. */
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
	CATALOG_LOST_ROWS,
	CATALOG_HOLDER_ROWS,
	CATALOG_LEAK_CHECKS,
	CATALOG_OBSERVATIONS,
	CATALOG_FUNCTION_STARTS,
};

/* The values that a catalog packet's differences start from. They are 0 at the start of each packet. */
struct catalog_deltas {
	uint64_t offset, symbol_frame, bounded_frame, function, file, line;
};

enum samples_section { SAMPLES_RSS, SAMPLES_KERNEL };

enum events_section {
	EVENTS_CLASS_OWNERS,
	EVENTS_CLASS_STACKS,
	EVENTS_CLASS_SIZES,
	EVENTS_OPERATIONS, /* from here on, sections define nothing */
	EVENTS_AGES,
	EVENTS_ARGUMENTS,
	EVENTS_ROW_CLASSES,
	EVENTS_ROW_KINDS,
	EVENTS_ROW_COUNTS,
};

enum event_operation {
	OP_FREE_LAST, /* temporary, in the tick that allocated it, and of the last allocation's class */
	OP_NEW_CLASS, /* defines a class and allocates one block of it */
	OP_TEMPORARY, /* the free that follows is of a temporary block */
	OP_TICKS,
	OP_END_PROCESS,
	OP_MARK,
	OP_RELEASE,
	OP_EXTENDED,        /* the next argument is an extended_operation */
	OP_FIRST_CLASS = 8, /* plus twice the class; plus 1 for a free */
};

enum extended_operation {
	EXTENDED_CARRY,  /* defines the next class, with the blocks that were live when the file began */
	EXTENDED_DEFINE, /* defines a class that has no block yet */
	EXTENDED_TALLY_ROWS,
	EXTENDED_TALLY_END,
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
	SUMMARY_HISTORY_COUNT,
	SUMMARY_HISTORIES,
};

static inline bool section_defines(unsigned packet_type, unsigned tag)
{
	bool is_events = packet_type >= PACKET_EVENTS && packet_type < PACKET_SUMMARY;

	return is_events ? tag < EVENTS_OPERATIONS : packet_type != PACKET_SAMPLES;
}
