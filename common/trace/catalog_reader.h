/* Reads catalog packets, checking every id and limit. */
#pragma once
#include "common/trace/catalog.h"

struct cursor;

struct catalog_reader {
	struct catalog *catalog; /* initialised and empty at first */
	uint64_t elapsed_ms;
	bool has_run;
	VEC(uint16_t) stack_depths;
};

/* Returns NULL, or what is wrong. The entries before a wrong one stay, and the catalog is valid either way. */
const char *catalog_reader_read(struct catalog_reader *reader, struct cursor *sections);

void catalog_reader_destroy(struct catalog_reader *reader);
