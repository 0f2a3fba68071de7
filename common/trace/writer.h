/* Writes a trace file packet by packet. A thread of its own compresses and writes, so a caller rarely waits. */
#pragma once
#include "common/base/bytes.h"
#include "common/base/error.h"
#include "common/trace/format.h"

struct trace_writer;

/* Borrows `fd`. If `written_bytes` is 0 the trace starts here; otherwise that much of it is in the file already. */
struct trace_writer *trace_writer_open(int fd, uint64_t written_bytes);

/* The same for a new file of a rotating set. */
struct trace_writer *trace_writer_open_part(int fd, const struct trace_part *part);

/* Waits until all that was submitted is in the file. */
void trace_writer_sync(struct trace_writer *writer);

uint64_t trace_writer_size(struct trace_writer *writer);

/* The errno of the first write that failed, or 0. Later packets are dropped. */
int trace_writer_error(struct trace_writer *writer);

/* Adds the closing packet if `finished`, waits for the writes, and frees the writer. Returns trace_writer_error(). */
int trace_writer_close(struct trace_writer *writer, bool finished);

/* From now on, a write fails with ETIMEDOUT if a non-blocking pipe takes nothing for a second. For any thread. */
void trace_writers_stop_waiting(void);

/* The sections of the next packet of one type. */
struct packet_builder {
	struct trace_writer *writer;
	unsigned type;
	unsigned entries;
	buffer sections[MAX_SECTIONS];
};

size_t packet_builder_size(const struct packet_builder *builder);

/* Hands the sections over as one packet, if there are any. The builder is then empty and holds no memory. */
void packet_builder_submit(struct packet_builder *builder);

/* Call between entries of at most 64 KB: submits the packet before it can outgrow the limit. */
void packet_builder_next_entry(struct packet_builder *builder);
