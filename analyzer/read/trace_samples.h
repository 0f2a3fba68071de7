/* Decodes the sample packets of an xtrack trace, RSS and malloc's kernel calls, into a profile. */
#pragma once
#include "analyzer/read/selection.h"
#include "common/base/bytes.h"

/* Zeroed but for the first three, it is ready. */
struct samples_reader {
	struct profile *profile;
	struct selection *selection;
	uint64_t end_tick; /* kernel calls from then on are left out */
	VEC(uint64_t) rss_of_process;
	uint64_t rss_bytes, rss_ms; /* the sum over the selected processes, and since when */
	uint64_t highest_bytes;     /* since the last point */
	struct idmap traffic_of_stack;
};

/* Returns false at an entry that is invalid. */
bool samples_reader_read(struct samples_reader *reader, struct cursor *sections);

/* Completes the profile's RSS figures and frees the reader. */
void samples_reader_finish(struct samples_reader *reader);
