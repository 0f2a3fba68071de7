#include "analyzer/read/heaptrack/read_ahead.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"

enum { SMALL_FILE_BYTES = 32 << 10 };

static bool fill(struct read_ahead_slot *slot, struct lines *lines)
{
	slot->has_block = lines_next(lines, &slot->block);
	if (slot->has_block) {
		slot->block.end = mempcpy(slot->copy, slot->block.begin, slot->block.end - slot->block.begin);
		slot->block.begin = slot->copy;
	}
	return slot->has_block;
}

static void *fill_slots(void *context)
{
	struct read_ahead *ahead = context;
	bool more = true;

	for (size_t filled = 0; more; filled++) {
		TEMP_FAILURE_RETRY(sem_wait(&ahead->vacant));
		more = !ahead->stopping && fill(&ahead->slots[filled % READ_AHEAD_SLOTS], ahead->lines);
		sem_post(&ahead->ready);
	}
	return NULL;
}

void read_ahead_start(struct read_ahead *ahead, struct lines *lines)
{
	*ahead = (struct read_ahead){ .lines = lines };
	/* The caller frees a slot whenever it asks for a block, the first time included. */
	sem_init(&ahead->vacant, 0, READ_AHEAD_SLOTS - 1);
	sem_init(&ahead->ready, 0, 0);
	if (lines->size <= SMALL_FILE_BYTES)
		return;
	for (size_t i = 0; i < READ_AHEAD_SLOTS; i++)
		ahead->slots[i].copy = xreallocarray(NULL, lines->capacity + LINES_PADDING_BYTES, 1);
	ahead->has_thread = thread_start(&ahead->thread, fill_slots, ahead);
}

bool read_ahead_next(struct read_ahead *ahead, struct line_block *block)
{
	if (!ahead->has_thread)
		return lines_next(ahead->lines, block);
	sem_post(&ahead->vacant);
	TEMP_FAILURE_RETRY(sem_wait(&ahead->ready));

	const struct read_ahead_slot *slot = &ahead->slots[ahead->taken++ % READ_AHEAD_SLOTS];

	*block = slot->block;
	return slot->has_block;
}

void read_ahead_stop(struct read_ahead *ahead)
{
	if (ahead->has_thread) {
		ahead->stopping = true;
		sem_post(&ahead->vacant);
		pthread_join(ahead->thread, NULL);
	}
	for (size_t i = 0; i < READ_AHEAD_SLOTS; i++)
		free(ahead->slots[i].copy);
	sem_destroy(&ahead->vacant);
	sem_destroy(&ahead->ready);
}
