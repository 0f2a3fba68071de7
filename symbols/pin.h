/*
 * A hold on a file's contents that needs no descriptor, and outlives the file's name. It is a mapping of the first
 * page, which grows to the whole file while that is read.
 */
#pragma once
#include "common/protocol/base.h"

struct pin {
	uint8_t *data; /* NULL: nothing is held */
	size_t size, mapped_bytes;
};

/* Holds nothing unless it is a regular file with something in it. The descriptor stays the caller's. */
void pin_file(struct pin *pin, int fd);

/* Maps all of the file; `data` may move. It fails when address space is short. */
bool pin_expand(struct pin *pin);
void pin_shrink(struct pin *pin);
void pin_release(struct pin *pin);

/* The size of all expanded pins. Only one thread may expand them. */
size_t pins_expanded_bytes(void);

/* From now on, the part of a file that was cut off reads as zeros instead of raising SIGBUS. */
void pins_survive_truncation(void);

/* Whether such a part was read since the last call. */
bool pins_met_truncation(void);
