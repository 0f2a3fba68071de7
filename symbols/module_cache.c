#include "symbols/module_cache.h"

#include <malloc.h>
#include <string.h>
#include <sys/resource.h>

enum {
	MOST_OPEN = 256,
	HEAP_BUDGET_BYTES = 256 << 20,
	KEPT_OVER_BUDGET = 8, /* or a few large modules would push each other out at every turn */
};

struct known_module *module_cache_get(struct module_cache *cache, uint32_t id)
{
	vec_extend(&cache->modules, (size_t)id + 1);
	if (!cache->modules.items[id])
		cache->modules.items[id] = xcalloc(1, sizeof(struct known_module));
	return cache->modules.items[id];
}

static void unlist(struct module_cache *cache, const struct known_module *module)
{
	for (size_t i = cache->open.count; i-- > 0;) {
		if (cache->open.items[i] == module) {
			memmove(&cache->open.items[i], &cache->open.items[i + 1],
			        (--cache->open.count - i) * sizeof(module));
			return;
		}
	}
}

void module_cache_close(struct module_cache *cache, struct known_module *module)
{
	unlist(cache, module);
	module_reader_close(module->reader);
	module->reader = NULL;
}

static size_t heap_in_use(void)
{
#if __GLIBC_PREREQ(2, 33)
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
#else
	struct mallinfo heap = mallinfo(); /* its figures wrap at 4 GB, far above the budget */

	return (size_t)(unsigned)heap.uordblks + (unsigned)heap.hblkhd;
#endif
}

static bool is_too_full(const struct module_cache *cache, size_t coming_bytes)
{
	struct rlimit space = { .rlim_cur = RLIM_INFINITY };
	size_t heap_bytes = heap_in_use();

	getrlimit(RLIMIT_AS, &space);
	return cache->open.count >= MOST_OPEN ||
	       (cache->open.count >= KEPT_OVER_BUDGET && heap_bytes > HEAP_BUDGET_BYTES) ||
	       heap_bytes + pins_expanded_bytes() + coming_bytes > space.rlim_cur / 2;
}

void module_cache_use(struct module_cache *cache, struct known_module *module)
{
	unlist(cache, module);
	if (!module->reader) {
		while (cache->open.count > 0 && is_too_full(cache, module->origin.given.size))
			module_cache_close(cache, cache->open.items[0]);
		module->reader =
			module_reader_open(&module->origin, cursor_over(module->exports.items, module->exports.count));
	}
	vec_push(&cache->open, module);
}
