/* The helper's modules. Only those used last stay open, so memory is bounded however many there are. */
#pragma once
#include "symbols/module_reader.h"

struct known_module {
	struct module_origin origin;
	buffer exports;
	struct module_reader *reader; /* NULL while it is closed */
	bool has_changed;             /* its file changed while it was being read */
};

/* A zeroed cache is empty. */
struct module_cache {
	VEC(struct known_module *) modules;
	VEC(struct known_module *) open; /* the one used last comes last */
};

/* The result never moves. */
struct known_module *module_cache_get(struct module_cache *cache, uint32_t id);

/* Opens the module's reader if need be, and may close others. */
void module_cache_use(struct module_cache *cache, struct known_module *module);

void module_cache_close(struct module_cache *cache, struct known_module *module);
