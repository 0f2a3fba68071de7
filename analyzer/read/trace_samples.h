/* Decodes the sample packets of an xtrack trace, RSS and malloc's kernel calls, into a profile. */
#pragma once
#include "analyzer/read/selection.h"
#include "analyzer/read/translation.h"
#include "common/base/bytes.h"

/* Zeroed but for the first four, it is ready. */
struct samples_reader {
	struct profile *profile;
	struct selection *selection;
	const struct translation *ids;
	uint64_t end_tick; /* kernel calls from then on are left out */
	VEC(uint64_t) rss_of_process;
	uint64_t rss_bytes, rss_ms; /* the sum over the selected processes, and since when */
	uint64_t highest_bytes;     /* since the last point */
	struct idmap traffic_of_stack;
};

/* Returns false at an entry that is invalid. */
bool samples_reader_read(struct samples_reader *reader, struct cursor *sections);

/* The run has grown longer, and its points of RSS may have to be fewer. */
void samples_reader_thin_out(struct samples_reader *reader);

/* Completes the profile's RSS figures and frees the reader. */
void samples_reader_finish(struct samples_reader *reader);
