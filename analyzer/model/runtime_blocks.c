/*
 * Only the frames between the allocator and the first of anyone else's are judged, so what a constructor or callback
 * leaks stays visible whatever called it. A function is the runtime's by its module, or by a name that its language
 * reserves. Where the order of modules on a stack is enough, no name is used: that order is the same in every glibc.
 */
#include "analyzer/model/runtime_blocks.h"

#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/read/function_name.h"

enum {
	MAX_RUNTIME_FRAMES = 256, /* no runtime goes deeper, and a damaged trace must not cost quadratic time */
	MAX_RESULT_DEPTH = 2,     /* opendir(), vasprintf() and the like allocate their result within so many frames */
	ICONV_STEPS_DEPTH = 4,    /* iconv_open() makes each descriptor's steps so far down, and its caches below */
	MAX_ADDRESS_BYTES = 76,   /* a result of getaddrinfo(), for IPv6 */
	CONSTRUCTOR_DEPTH =
		3, /* the loader runs the first constructors this near its entry, and allocates further down */
	HANDLER_LIST_BYTES = 1040, /* what atexit() adds for every 32 handlers */
	STREAM_BYTES = 8192,       /* the buffers of libstdc++'s streams */
	WIDE_STREAM_BYTES = 32768,
	POOL_BYTES_GCC_5 = 72704, /* libstdc++'s emergency pool for exceptions */
	POOL_BYTES_GCC_13 = 73728,
};

static uint32_t parent_of(const struct report *report, uint32_t stack)
{
	return report->profile.catalog.stacks.items[stack].parent;
}

static uint32_t module_id_at(const struct report *report, uint32_t stack)
{
	return catalog_frame_of(&report->profile.catalog, stack)->module;
}

static enum module_kind module_at(const struct report *report, uint32_t stack)
{
	return report->internals->module_kinds[module_id_at(report, stack)];
}

static bool names_cover(const struct report *report, uint32_t stack)
{
	return runtime_names_cover(&report->internals->runtime.names, module_id_at(report, stack));
}

/* The real function, into which any others at that address were inlined; "" if it has no name. */
static const char *function_at(const struct report *report, uint32_t stack)
{
	const struct runtime_names *names = &report->internals->runtime.names;
	const struct catalog *catalog = &report->profile.catalog;
	uint32_t frame = catalog->stacks.items[stack].frame;

	return runtime_names_get(names, catalog, frame, runtime_names_count(names, catalog, frame) - 1);
}

/* Names are interned, so each is looked up once. */
static const struct runtime_rule *rule_for(const struct report *report, enum rule_table table, const char *function)
{
	struct runtime_knowledge *knowledge = &report->internals->runtime;

	return *vec_item_for(&knowledge->rules, &knowledge->rule_numbers[table], (uintptr_t)function,
	                     runtime_rule_for(table, function));
}

/* Consecutive frames in modules of one kind. */
struct run {
	uint32_t entry, caller; /* the outermost of them, and its parent */
	unsigned depth;
};

static struct run run_from(const struct report *report, uint32_t stack)
{
	struct run run = { stack, parent_of(report, stack), 1 };

	while (run.caller != 0 && module_at(report, run.caller) == module_at(report, stack) &&
	       run.depth < MAX_RUNTIME_FRAMES)
		run = (struct run){ run.caller, parent_of(report, run.caller), run.depth + 1 };
	return run;
}

/* The first frame that is in no runtime's module, or 0. */
static uint32_t outside_runtime(const struct report *report, uint32_t stack)
{
	for (unsigned depth = 0; module_at(report, stack) != MODULE_OF_USER && depth < MAX_RUNTIME_FRAMES; depth++)
		stack = parent_of(report, stack);
	return stack;
}

static enum runtime_use use_by_openmp_entry(const struct report *report, uint32_t stack)
{
	struct run run = run_from(report, stack);

	if (module_at(report, run.caller) == MODULE_LOADER)
		return USE_OPENMP;
	/* The runtime allocates through functions of its own, so here a parallel region ended in a jump. */
	if (run.depth == 1 || strcmp(function_at(report, stack), "__kmp_invoke_microtask") == 0)
		return USE_NONE;
	if (!names_cover(report, run.entry))
		return USE_NONE;

	const struct runtime_rule *rule = rule_for(report, RULES_OPENMP, function_at(report, run.entry));

	return rule ? rule->use : USE_OPENMP;
}

/* The innermost function that has a rule decides. */
static enum runtime_use use_by_function(const struct report *report, uint32_t stack)
{
	const struct runtime_names *names = &report->internals->runtime.names;
	const struct catalog *catalog = &report->profile.catalog;
	bool innermost = true;

	for (unsigned depth = 0; stack != 0 && depth < MAX_RUNTIME_FRAMES; stack = parent_of(report, stack), depth++) {
		uint32_t frame = catalog->stacks.items[stack].frame;
		enum module_kind module = module_at(report, stack);

		if (module == MODULE_LOADER)
			break;
		if (module == MODULE_OPENMP)
			return use_by_openmp_entry(report, stack);
		if (module == MODULE_FORTRAN && module_at(report, parent_of(report, stack)) == MODULE_LOADER)
			return USE_FORTRAN;
		for (uint32_t i = 0; i < runtime_names_count(names, catalog, frame); i++) {
			const char *function = runtime_names_get(names, catalog, frame, i);
			const struct runtime_rule *rule =
				rule_for(report, module == MODULE_LIBC ? RULES_LIBC : RULES_LANGUAGES, function);

			if (rule && rule->place == PLACE_PASSED)
				continue;
			if (module == MODULE_OF_USER && is_users(frame_symbol_kind(report, frame, i)))
				return USE_NONE;
			if (rule && (rule->place == PLACE_ANYWHERE || (rule->place == PLACE_INNERMOST && innermost)))
				return rule->use;
			innermost &= *function == '\0' || starts_with(function, "operator new");
		}
	}
	return USE_NONE;
}

/*
 * An entry has no name when an exported function jumped to an internal one, as localtime() and setenv() do, and libc
 * has no debug symbols.
 */
static enum runtime_use use_by_unnamed_entry(const struct report *report, struct run run, int64_t block_bytes)
{
	enum runtime_use by_caller = idmap_get(&report->internals->runtime.use_by_caller, run.caller);

	if (run.caller == 0 || !names_cover(report, run.entry))
		return USE_NONE;
	if (by_caller != USE_NONE)
		return by_caller;
	if (run.depth == MAX_RESULT_DEPTH && block_bytes == HANDLER_LIST_BYTES)
		return USE_HANDLERS;
	return run.depth > MAX_RESULT_DEPTH ? USE_LIBC_STATE : USE_NONE;
}

/* Without debug symbols, its caches and its results come from unnamed functions alike. A name comes from strdup(). */
static bool is_cache_of_getaddrinfo(const struct report *report, uint32_t stack, struct run run, int64_t block_bytes)
{
	if (strcmp(function_at(report, run.entry), "getaddrinfo") != 0)
		return false;
	return run.depth > MAX_RESULT_DEPTH + 1 || (!*function_at(report, stack) && block_bytes > MAX_ADDRESS_BYTES);
}

static enum runtime_use use_in_libc(const struct report *report, uint32_t stack, int64_t block_bytes)
{
	struct run run = run_from(report, stack);
	const char *entry = function_at(report, run.entry);
	const struct runtime_rule *rule = rule_for(report, RULES_LIBC, entry);

	if (rule && run.depth < rule->min_depth)
		rule = NULL;
	if (rule && rule->place == PLACE_ENTRY)
		return strcmp(rule->prefixes[0], "iconv_open") == 0 && run.depth <= ICONV_STEPS_DEPTH ? USE_CONVERSION
		                                                                                      : rule->use;

	enum runtime_use use = use_by_function(report, stack);

	if (use != USE_NONE)
		return use;
	if (*entry == '\0')
		return use_by_unnamed_entry(report, run, block_bytes);
	if (is_cache_of_getaddrinfo(report, stack, run, block_bytes))
		return USE_NAME_SERVICE;
	return rule && rule->place == PLACE_LAST_ENTRY ? rule->use : USE_NONE;
}

static enum runtime_use use_in_loader(const struct report *report, uint32_t stack)
{
	const char *function = function_at(report, stack);
	struct run loader = run_from(report, stack);

	/* A constructor ended in a jump to the allocator. */
	if (starts_with(function, "call_init") || strcmp(function, "_dl_init") == 0)
		return USE_NONE;
	if (loader.caller == 0)
		return loader.depth > CONSTRUCTOR_DEPTH ? USE_LOADER : USE_NONE;
	/* Code outside libc calls the loader only to reach a thread-local variable. */
	if (module_at(report, loader.caller) != MODULE_LIBC)
		return USE_THREAD_LOCAL;

	/* pthread_create() calls it directly, while dlopen() and its kin go to and fro between the two. */
	struct run libc = run_from(report, loader.caller);

	if (libc.depth > MAX_RESULT_DEPTH || module_at(report, libc.caller) == MODULE_LOADER)
		return USE_LOADER;
	return module_at(report, libc.caller) == MODULE_OPENMP ? USE_OPENMP : USE_THREAD;
}

/* The loader runs a library's constructors. A program's are run by libc's outermost function, or by one of its own. */
static bool may_be_constructor(const struct report *report, uint32_t stack)
{
	uint32_t caller = parent_of(report, stack);

	if (module_at(report, caller) == MODULE_LOADER)
		return true;
	if (module_id_at(report, caller) == module_id_at(report, stack) &&
	    (!*function_at(report, caller) || strcmp(function_at(report, caller), "__libc_csu_init") == 0))
		caller = parent_of(report, caller);

	uint32_t start = parent_of(report, caller);

	return module_at(report, caller) == MODULE_LIBC && module_at(report, start) != MODULE_LIBC &&
	       parent_of(report, start) == 0;
}

/* Where libstdc++ is linked into a stripped module, only the pool's size and the moment give it away. */
static bool is_unnamed_exception_pool(const struct report *report, uint32_t stack, int64_t block_bytes)
{
	if (*function_at(report, stack))
		return false;
	if (module_at(report, stack) == MODULE_CXX_RUNTIME && names_cover(report, stack))
		return module_at(report, parent_of(report, stack)) == MODULE_LOADER;
	return (block_bytes == POOL_BYTES_GCC_5 || block_bytes == POOL_BYTES_GCC_13) &&
	       may_be_constructor(report, stack);
}

static enum runtime_use use_at(const struct report *report, uint32_t stack, int64_t block_bytes)
{
	switch (module_at(report, stack)) {
	case MODULE_LOADER:
		return use_in_loader(report, stack);
	case MODULE_LIBC:
		return use_in_libc(report, stack, block_bytes);
	default:
		return is_unnamed_exception_pool(report, stack, block_bytes) ? USE_EXCEPTIONS
		                                                             : use_by_function(report, stack);
	}
}

enum runtime_use runtime_use_at(const struct report *report, uint32_t stack)
{
	return use_at(report, stack, 0);
}

static struct runtime_block block_at(const struct report *report, uint32_t stack, int64_t block_bytes)
{
	enum runtime_use use = use_at(report, stack, block_bytes);

	if (use == USE_NONE)
		return (struct runtime_block){ 0 };

	uint32_t outside = outside_runtime(report, stack);

	/* A runtime that is linked in has no module to leave. */
	return (struct runtime_block){ use, outside == stack ? anchor_of(report, stack) : outside };
}

/* A leak in unnamed code that has the size of a stream's buffer. */
struct buffer_leak {
	struct runtime_block *block;
	uint32_t ancestor; /* of its stack, as far out as the search has come */
	bool is_wide;
};

/*
 * In a stripped module, sync_with_stdio(false) is known by what it leaves: equally far below one call, three buffers
 * for char and three for wchar_t.
 */
static void find_iostream_buffers(const struct report *report, struct buffer_leak *leaks, size_t count)
{
	enum { STREAMS = 3, WIDE = 1 << 16, MAX_DISTANCE = 6 };

	for (unsigned distance = 1; distance <= MAX_DISTANCE; distance++) {
		AUTO_IDMAP counts = { 0 };

		for (struct buffer_leak *leak = leaks; leak < leaks + count; leak++) {
			leak->ancestor = parent_of(report, leak->ancestor);
			idmap_put(&counts, leak->ancestor,
			          MIN(idmap_get(&counts, leak->ancestor) + (leak->is_wide ? WIDE : 1), INT32_MAX));
		}
		for (struct buffer_leak *leak = leaks; leak < leaks + count; leak++)
			if (leak->ancestor != 0 && idmap_get(&counts, leak->ancestor) == STREAMS * WIDE + STREAMS)
				leak->block->use = USE_IOSTREAMS;
	}
}

void runtime_blocks_find(const struct report *report, const struct ledger *ledger, const uint32_t *stacks,
                         struct runtime_block *blocks)
{
	AUTO_FREE VEC(struct buffer_leak) buffers = { 0 };

	vec_for(row, &ledger->stacks) {
		if (row->costs.leaked_bytes == 0 && row->costs.leaked_allocations == 0)
			continue;

		uint32_t stack = stacks ? stacks[row->stack] : row->stack;
		int64_t bytes = row->costs.leaked_bytes / MAX(row->costs.leaked_allocations, 1);

		blocks[row->stack] = block_at(report, stack, bytes);
		if ((bytes == STREAM_BYTES || bytes == WIDE_STREAM_BYTES) &&
		    module_at(report, stack) == MODULE_OF_USER && !*function_at(report, stack) &&
		    row->costs.leaked_allocations <= (int64_t)report->profile.catalog.processes.count)
			vec_push(&buffers,
			         (struct buffer_leak){ &blocks[row->stack], stack, bytes == WIDE_STREAM_BYTES });
	}
	if (buffers.count > 0)
		find_iostream_buffers(report, buffers.items, buffers.count);
}

bool runtime_block_lacks_names(const struct report *report, uint32_t stack)
{
	return module_at(report, stack) != MODULE_OF_USER && !names_cover(report, stack);
}

/*
 * setenv() and bindtextdomain() jump to unnamed functions, whose blocks look like a result. But the same call also
 * stores something through an exported function, which no unnamed function that returns a block does.
 */
static enum runtime_use use_by_callee(const char *function)
{
	function += strspn(function, "_");
	return strcmp(function, "tsearch") == 0  ? USE_ENVIRONMENT
	       : strcmp(function, "strdup") == 0 ? USE_LIBC_STATE
	                                         : USE_NONE;
}

void runtime_blocks_prepare(const struct report *report)
{
	for (uint32_t stack = 1; stack < report->profile.catalog.stacks.count; stack++) {
		uint32_t entry = parent_of(report, stack), caller = parent_of(report, entry);

		if (module_at(report, stack) != MODULE_LIBC || module_at(report, entry) != MODULE_LIBC ||
		    module_at(report, caller) == MODULE_LIBC || *function_at(report, entry))
			continue;

		enum runtime_use use = use_by_callee(function_at(report, stack));

		if (use != USE_NONE)
			idmap_put(&report->internals->runtime.use_by_caller, caller, use);
	}
}

void runtime_knowledge_destroy(struct runtime_knowledge *knowledge)
{
	runtime_names_destroy(&knowledge->names);
	for (int table = 0; table < RULES_COUNT; table++)
		idmap_destroy(&knowledge->rule_numbers[table]);
	vec_free(&knowledge->rules);
	idmap_destroy(&knowledge->use_by_caller);
}
