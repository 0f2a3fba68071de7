/* Walks the packets of a trace file, checking each. It holds one packet in memory, however long the file is. */
#pragma once
#include "common/base/bytes.h"
#include "common/base/mapped_file.h"
#include "common/trace/format.h"

struct trace_scanner {
	const struct mapped_file *file;
	struct trace_part part;
	uint64_t first_packet_at;
	uint64_t packet_at, next_at; /* file offsets of the current packet's label and of the next one's */
	unsigned type;
	uint32_t skipped_types; /* a bit for each type that this pass does not unpack, and so need not read or check */
	struct cursor sections[MAX_SECTIONS]; /* after trace_scanner_unpack(); an absent one is empty */
	const char *problem;                  /* why a packet was refused */

	const uint8_t *stored;
	size_t stored_size;
	buffer read, content;
	struct ZSTD_DCtx_s *zstd;
	uint64_t defining_bytes;
};

/* Whether the bytes begin with the header of an xtrack trace, of any version. */
bool trace_recognise(const uint8_t *data, size_t size);

/* Fails if the header is damaged or of a newer format. Destroy the scanner either way. */
bool trace_scanner_init(struct trace_scanner *scanner, const struct mapped_file *file, const char *path,
                        struct xt_error *err);
void trace_scanner_destroy(struct trace_scanner *scanner);

/* Steps to the next packet and checks its CRC, without decompressing it. False with no `problem`: the file ends. */
bool trace_scanner_next(struct trace_scanner *scanner);

/* Decompresses the current packet into `sections`. */
bool trace_scanner_unpack(struct trace_scanner *scanner);

void trace_scanner_rewind(struct trace_scanner *scanner);
