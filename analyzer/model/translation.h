/* How the ids of a second trace become the report's. */
#pragma once
#include "common/trace/catalog.h"

struct translation {
	struct catalog *to;
	const struct catalog *from;
	uint32_t *stacks, *frames;
	uint32_t first_process, first_thread;
};

static inline name_id import_name(const struct translation *ids, name_id name)
{
	return names_intern(&ids->to->names, catalog_text(ids->from, name));
}
