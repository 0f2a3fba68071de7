/* The resident memory of one running process, per mapping and per library, as the kernel counts it. */
#pragma once
#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/procfs.h"

enum usage_column {
	USAGE_SIZE,     /* not resident + swapped + exclusive + shared + hugetlb */
	USAGE_RESIDENT, /* exclusive + shared */
	USAGE_NOT_RESIDENT,
	USAGE_SWAPPED,
	USAGE_EXCLUSIVE,
	USAGE_SHARED,
	USAGE_PROPORTIONAL, /* exclusive + this process's share of shared */
	USAGE_HUGETLB,
	USAGE_COLUMN_COUNT,
};

struct usage {
	uint64_t kib[USAGE_COLUMN_COUNT];
};

/* A mapping, or a library: all the mappings of one name. */
struct usage_row {
	char *name; /* a path, "[heap]" and the like, or "[anon]" */
	bool deleted;
	struct usage usage;

	uint64_t start, end, offset; /* these and the permissions are a mapping's only */
	char permissions[5];
};

typedef VEC(struct usage_row) usage_rows;

struct process_usage {
	pid_t pid;
	char *command;
	usage_rows mappings;  /* those that match the filter, by address */
	usage_rows libraries; /* the same, most resident first; they borrow the mappings' names */
	struct usage matched, total;
};

/* Keeps the mappings whose name contains `filter`. Destroy it either way. */
bool process_usage_read(struct process_usage *process, pid_t pid, const char *filter, struct xt_error *err);
void process_usage_destroy(struct process_usage *process);

/* Orders rows by name, then whether deleted. */
int usage_compare_names(const void *left, const void *right);

#define ANONYMOUS_NAME "[anon]"
