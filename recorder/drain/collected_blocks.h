/* Frees the blocks that a garbage collection did not keep. */
#pragma once
#include "recorder/drain/process_stream.h"

void collected_blocks_keep(struct process_stream *stream, const uint64_t *addresses, size_t count);

/* The collection has named all that it keeps. */
void collected_blocks_free(struct process_stream *stream);
