/* Decompresses on a thread of its own while the caller parses, which saves up to a third of the time. */
#pragma once
#include <semaphore.h>
#include <stdatomic.h>

#include "analyzer/read/heaptrack/lines.h"
#include "common/base/thread.h"

enum { READ_AHEAD_SLOTS = 4 };

struct read_ahead {
	struct lines *lines;
	struct read_ahead_slot {
		char *copy;
		struct line_block block;
		bool has_block;
	} slots[READ_AHEAD_SLOTS];
	size_t taken;
	sem_t vacant, ready;
	atomic_bool stopping;
	bool has_thread; /* a small file needs none, and if none can be started the caller does the work */
	pthread_t thread;
};

/* `lines` is not to be touched until read_ahead_stop(), and `ahead` must not move. */
void read_ahead_start(struct read_ahead *ahead, struct lines *lines);

/* As lines_next(), but not to be called again after false. */
bool read_ahead_next(struct read_ahead *ahead, struct line_block *block);

/* Drops the blocks that were not taken. */
void read_ahead_stop(struct read_ahead *ahead);
