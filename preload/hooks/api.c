/* What programs call through xtrack.h, and through heaptrack_api.h. */
#include "preload/hooks/api.h"

#include <string.h>

#include "preload/heap_events.h"
#include "preload/session.h"

#define EXPORTED __attribute__((visibility("default")))
#define ALSO_AS(name, function) extern __typeof__(function) name __attribute__((alias(#function))) EXPORTED

EXPORTED void xtrack_api_alloc(void *block, size_t size)
{
	struct allocator_call call;

	allocator_call_begin_in_pool(&call, CALLER);
	allocator_call_end(&call, block, size);
}
ALSO_AS(heaptrack_malloc, xtrack_api_alloc);

EXPORTED void xtrack_api_realloc(void *old, size_t size, void *block)
{
	struct allocator_call call;

	allocator_call_begin_in_pool(&call, CALLER);
	allocator_call_frees(&call, block ? old : NULL);
	allocator_call_end(&call, block, size);
}
ALSO_AS(heaptrack_realloc, xtrack_api_realloc);

EXPORTED void xtrack_api_free(void *block)
{
	struct allocator_call call;

	allocator_call_begin_in_pool(&call, CALLER);
	allocator_call_frees(&call, block);
}
ALSO_AS(heaptrack_free, xtrack_api_free);

EXPORTED void xtrack_api_pause(void)
{
	session_start();
	producer_send(CALLER, RECORD_PAUSED, NULL, 0, NULL);
	session_pause(true);
}
ALSO_AS(heaptrack_pause, xtrack_api_pause);

EXPORTED void xtrack_api_resume(void)
{
	session_start();
	session_pause(false);
}
ALSO_AS(heaptrack_resume, xtrack_api_resume);

EXPORTED void xtrack_api_mark(const char *name)
{
	session_start();
	producer_send(CALLER, RECORD_MARK, NULL, 0, name);
	KEEP_FRAME();
}

EXPORTED void heaptrack_stop(void)
{
	session_start();
	producer_send(CALLER, RECORD_STOP, NULL, 0, NULL);
	session_leave(false);
}

static const void *api_function(const char *name)
{
	static const struct {
		const char *name;
		const void *function;
	} functions[] = {
		{ "xtrack_api_alloc", xtrack_api_alloc },   { "xtrack_api_realloc", xtrack_api_realloc },
		{ "xtrack_api_free", xtrack_api_free },     { "xtrack_api_pause", xtrack_api_pause },
		{ "xtrack_api_resume", xtrack_api_resume }, { "xtrack_api_mark", xtrack_api_mark },
		{ "heaptrack_malloc", xtrack_api_alloc },   { "heaptrack_realloc", xtrack_api_realloc },
		{ "heaptrack_free", xtrack_api_free },
	};

	for (size_t i = 0; i < LENGTH(functions); i++)
		if (strcmp(name, functions[i].name) == 0)
			return functions[i].function;
	return NULL;
}

void api_bind_imports(void)
{
	linkage_bind_weak(api_function);
}
