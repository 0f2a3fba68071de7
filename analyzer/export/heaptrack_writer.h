/* Writes the events of one trace in heaptrack's format 3, defining each name, frame and stack at its first use. */
#pragma once
#include "analyzer/export/sink.h"

typedef VEC(uint32_t) numbering; /* from a catalog's id to its number in the file; 0: not written yet */

struct exported_class {
	uint32_t stack;
	uint64_t live_blocks;
};

struct heaptrack_writer {
	struct sink *sink;
	const char *refusal; /* why the format cannot hold this trace */
	bool has_header;
	uint64_t time_ms;
	int64_t live_bytes, peak_bytes;

	numbering strings, locations, nodes;
	uint32_t string_count, location_count, node_count;
	VEC(uint32_t) unwritten_nodes;
	VEC(struct exported_class) classes;
	struct idmap size_ids, class_ids; /* classes are keyed by stack and size id, and stored plus 1 */
};

/* The writer starts zeroed but for its sink. */
void heaptrack_writer_add(struct heaptrack_writer *writer, const struct catalog *catalog,
                          const struct block_event *event);

bool heaptrack_writer_finish(struct heaptrack_writer *writer, const struct report *report, struct xt_error *err);

void heaptrack_writer_destroy(struct heaptrack_writer *writer);
