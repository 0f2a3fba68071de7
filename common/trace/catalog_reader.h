/* Reads catalog packets, checking every id and limit. */
#pragma once
#include "common/trace/catalog.h"
#include "common/trace/scanner.h"

/* What a pass over a trace finds besides the catalog. */
struct trace_outline {
	uint64_t elapsed_ms;
	uint64_t intact_bytes; /* up to the closing packet, or to the first that is cut or damaged */
	bool has_run, is_closed;
	bool has_packet[PACKET_END]; /* by type */
};

/*
 * Fills an empty catalog from the packets before the offset `limit`. It stops at a damaged packet or a wrong entry,
 * which scanner->problem then names. The entries before a wrong one stay, and the catalog is valid either way.
 */
struct trace_outline catalog_read(struct catalog *catalog, struct trace_scanner *scanner, uint64_t limit);

typedef VEC(uint16_t) depth_list;

/* For a file that grows. It starts zeroed, and its owner frees the list. */
struct catalog_progress {
	struct trace_outline outline;
	depth_list stack_depths;
};

/* Goes on from scanner->next_at. */
void catalog_read_more(struct catalog_progress *progress, struct catalog *catalog, struct trace_scanner *scanner,
                       uint64_t limit);
