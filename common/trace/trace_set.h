/* The files of a rotating set: STEM.000001.zst and so on. Numbers go on from one run to the next. */
#pragma once
#include "common/base/memory.h"
#include "common/trace/format.h"

typedef VEC(uint64_t) file_numbers;

/* The name without any ".zst". The caller frees it, as the result of the next function. */
char *trace_set_stem(const char *name);
char *trace_set_path(const char *stem, uint64_t number);

/* Those that are there now, in ascending order. */
file_numbers trace_set_list(const char *stem);

/* What a file's header says. All 0 for what is no regular file of a rotating set. */
struct trace_part trace_part_of(const char *path);

/* Whether a recorder is writing the open file. Each holds a lock on its own. */
bool trace_is_being_recorded(int fd);
