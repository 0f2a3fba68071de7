/* The files of a rotating set: when the next one is due, and which old ones go. */
#pragma once
#include "recorder/options.h"
#include "recorder/output.h"
#include "recorder/process_table.h"

/* Zeroed, the recording does not rotate. */
struct rotation {
	const struct options *options;
	char *stem;
	uint64_t number;        /* of the file being written */
	uint64_t opening_bytes; /* what it took to carry the live blocks into that */
};

/* In place of output_create(). The numbers go on after those of earlier runs. */
bool rotation_create(struct rotation *rotation, const struct options *options, struct output *output,
                     const char *program, pid_t pid, struct xt_error *err);

/* Call it with the rings drained. A failure sets output->error, and the recording should end. */
void rotation_rotate_if_due(struct rotation *rotation, struct output *output, struct process_table *processes);

/* Removes the files past --keep. */
void rotation_prune(const struct rotation *rotation);
