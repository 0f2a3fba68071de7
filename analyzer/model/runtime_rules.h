/* What the runtimes keep for themselves, by which of their functions allocates it, and how much of it is one-off. */
#pragma once
#include "common/protocol/base.h"

enum runtime_use {
	USE_NONE, /* the block is the program's */
	USE_STDIO,
	USE_PUSHBACK,
	USE_IOSTREAMS,
	USE_LOADER,
	USE_LOCALE,
	USE_CXX_LOCALE,
	USE_CHARSETS,
	USE_CONVERSION,
	USE_TIME_ZONE,
	USE_NAME_SERVICE,
	USE_RESOLVER,
	USE_ENVIRONMENT,
	USE_THREAD,
	USE_THREAD_LOCAL,
	USE_THREAD_DESTRUCTORS,
	USE_HANDLERS,
	USE_EXCEPTIONS,
	USE_LIBC_STATE,
	USE_OPENMP,
	USE_FORTRAN,
	USE_RUST,
	USE_COUNT,
};

enum use_limit {
	LIMIT_NONE,         /* the runtime makes it only once, however often it is asked */
	LIMIT_CALLS,        /* it may grow with the program's calls, so only those of a start-up are hidden */
	LIMIT_THREADS_MADE, /* one block for each thread, made by its creator */
	LIMIT_THREADS_OWN,  /* a bounded number of blocks for each thread, made by itself */
};

struct use_terms {
	const char *label; /* as reports show it */
	enum use_limit limit;
	unsigned calls, bytes; /* in one process, for LIMIT_CALLS; 0 bytes are no limit */
};

extern const struct use_terms use_terms[USE_COUNT];

enum rule_place {
	PLACE_ANYWHERE,   /* among the runtime's frames */
	PLACE_INNERMOST,  /* no other named function is nearer to the allocator */
	PLACE_ENTRY,      /* the function of its module that was called from outside */
	PLACE_LAST_ENTRY, /* the same, unless a rule for a function further in says more */
	PLACE_PASSED,     /* a dependency that a runtime has built in: the frames further out decide */
};

enum { MAX_RULE_PREFIXES = 20 };

struct runtime_rule {
	enum runtime_use use;
	enum rule_place place;
	unsigned min_depth; /* of libc frames: a shallower block is the result, which the caller must free */
	const char *prefixes[MAX_RULE_PREFIXES];
};

/* A table holds only for the code of its runtime. */
enum rule_table {
	RULES_LIBC,
	RULES_OPENMP,
	RULES_LANGUAGES, /* names that a language reserves, so they hold in a statically linked runtime too */
	RULES_COUNT,
};

/* What makes a program exceed the limit of this use, as a sentence; NULL if its site says enough. */
extern const char *const use_advice[USE_COUNT];

/* NULL if there is none. */
const struct runtime_rule *runtime_rule_for(enum rule_table table, const char *function);
