/* Where a process may keep pointers outside its known blocks. Whatever cannot be accounted for is a root. */
#pragma once
#include "recorder/drain/process_stream.h"
#include "recorder/leaks/process_memory.h"
#include "recorder/leaks/still_thread.h"

struct root {
	struct address_range range; /* live blocks within it are no roots; empty if it has `values` */
	const word_values *values;
	enum holder_kind kind;
	uint32_t tid;
	name_id name;
	enum stack_id mapping_stack;
	uint64_t module_bias;   /* of a global */
	bool is_libcs;          /* the globals among which malloc keeps its lists */
	bool is_allocators_too; /* TLS that it shares with another allocator than glibc's */
};

struct roots {
	VEC(struct root) all;
	word_values kernel_values;
};

/* Fails if the mappings cannot be read. Destroy them either way. They borrow the threads' registers. */
bool roots_find(struct roots *roots, const struct process_stream *stream, const still_threads *threads,
                struct process_memory *memory);
void roots_destroy(struct roots *roots);

/* Whether a file, without its folder, is a library that is only the process's allocator. */
bool is_allocator_library(const struct process_stream *stream, const char *file);
