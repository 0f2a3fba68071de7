/* Names one process's frames that lie in no module, from the perf map that its JIT compiler may write. */
#pragma once
#include "common/base/memory.h"

struct unnamed_frame {
	uint64_t address;
	uint32_t frame;
};

/* Zeroed, it is empty. */
struct generated_code {
	VEC(struct unnamed_frame) unnamed;
	bool is_located, has_new_frames;
	int root_fd; /* kept, since the map may be written only as the process ends */
	uint64_t inner_pid, user, started_unix_s;
	uint64_t next_read_ms, read_version;
};

struct process_stream;

void generated_code_add(struct process_stream *stream, uint64_t address, uint32_t frame);

/* Reads the map if there is something to gain. Unless it is the last time, this keeps to 1% of the recorder's time. */
void generated_code_name(struct process_stream *stream, bool is_last);

/* A new file has begun. Keeps the frames that it has. */
void generated_code_carry(struct process_stream *stream);

void generated_code_destroy(struct generated_code *code);
