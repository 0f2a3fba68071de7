/* What xtrack_meminfo prints. */
#pragma once
#include "tools/meminfo/usage.h"

enum { MAX_PROCESSES = 2 };

struct meminfo {
	struct process_usage processes[MAX_PROCESSES];
	size_t process_count;
	bool by_mapping;
	const char *filter; /* NULL: none */
};

/* Two processes go side by side. */
void meminfo_print_table(FILE *out, const struct meminfo *info);
void meminfo_print_json(FILE *out, const struct meminfo *info);
