#include "tools/meminfo/usage.h"

#include <errno.h>
#include <string.h>

static struct usage usage_of(const struct procfs_mapping *mapping)
{
	const uint64_t *bytes = mapping->bytes;
	uint64_t size = mapping->end - mapping->start;
	uint64_t hugetlb = bytes[SMAPS_PRIVATE_HUGETLB] + bytes[SMAPS_SHARED_HUGETLB];
	struct usage usage = { {
		[USAGE_SIZE] = size,
		[USAGE_RESIDENT] = bytes[SMAPS_RSS],
		[USAGE_NOT_RESIDENT] = size - MIN(size, bytes[SMAPS_RSS] + bytes[SMAPS_SWAP] + hugetlb),
		[USAGE_SWAPPED] = bytes[SMAPS_SWAP],
		[USAGE_EXCLUSIVE] = bytes[SMAPS_PRIVATE_CLEAN] + bytes[SMAPS_PRIVATE_DIRTY],
		[USAGE_SHARED] = bytes[SMAPS_SHARED_CLEAN] + bytes[SMAPS_SHARED_DIRTY],
		[USAGE_PROPORTIONAL] = bytes[SMAPS_PSS],
		[USAGE_HUGETLB] = hugetlb,
	} };

	for (int column = 0; column < USAGE_COLUMN_COUNT; column++)
		usage.kib[column] /= 1024;
	return usage;
}

static void usage_add(struct usage *sum, const struct usage *more)
{
	for (int column = 0; column < USAGE_COLUMN_COUNT; column++)
		sum->kib[column] += more->kib[column];
}

static void add_mapping(struct process_usage *process, const struct procfs_mapping *mapping, const char *filter)
{
	const char *name = mapping->path[0] ? mapping->path : ANONYMOUS_NAME;
	struct usage_row row = {
		.deleted = mapping->deleted,
		.usage = usage_of(mapping),
		.start = mapping->start,
		.end = mapping->end,
		.offset = mapping->offset,
	};

	usage_add(&process->total, &row.usage);
	if (!strstr(name, filter))
		return;
	row.name = xstrdup(name);
	memcpy(row.permissions, mapping->permissions, sizeof(row.permissions));
	usage_add(&process->matched, &row.usage);
	vec_push(&process->mappings, row);
}

int usage_compare_names(const void *left, const void *right)
{
	const struct usage_row *a = left, *b = right;

	return strcmp(a->name, b->name) ?: COMPARE(a->deleted, b->deleted);
}

static int by_resident(const void *left, const void *right)
{
	const struct usage_row *a = left, *b = right;

	return COMPARE(b->usage.kib[USAGE_RESIDENT], a->usage.kib[USAGE_RESIDENT]) ?: usage_compare_names(a, b);
}

static void group_libraries(struct process_usage *process)
{
	usage_rows sorted = { 0 }, *libraries = &process->libraries;

	vec_for(mapping, &process->mappings)
		vec_push(&sorted, *mapping);
	vec_sort(&sorted, usage_compare_names);
	vec_for(mapping, &sorted) {
		if (mapping == sorted.items || usage_compare_names(mapping - 1, mapping) != 0)
			vec_push(libraries, (struct usage_row){ .name = mapping->name, .deleted = mapping->deleted });
		usage_add(&vec_last(libraries)->usage, &mapping->usage);
	}
	vec_free(&sorted);
	vec_sort(libraries, by_resident);
}

static bool explain_failure(pid_t pid, int cause, struct xt_error *err)
{
	uint64_t parent;

	if (procfs_live_task(pid) == 0 && procfs_status_number(pid, "PPid", &parent))
		return failure(err, "process %d has no memory: it has exited, or is a kernel thread", pid);
	if (cause == ENOENT || cause == ESRCH)
		return failure(err, "process %d: no such process", pid);
	return failure(err, "/proc/%d/smaps: %s%s", pid, strerror(cause),
	               cause == EACCES ? " (run as the process's user, or as root)" : "");
}

bool process_usage_read(struct process_usage *process, pid_t pid, const char *filter, struct xt_error *err)
{
	struct procfs_mapping mapping;
	struct maps_reader reader;

	*process = (struct process_usage){ .pid = pid };
	if (!maps_open(&reader, pid, "smaps"))
		return explain_failure(pid, errno, err);
	while (maps_next(&reader, &mapping))
		add_mapping(process, &mapping, filter);
	if (!maps_close(&reader))
		return explain_failure(pid, errno, err);
	process->command = procfs_command_line(pid);

	/* The list of a process that exits meanwhile is cut short without an error. */
	if (!process->command || process->total.kib[USAGE_SIZE] == 0 || procfs_live_task(pid) == 0)
		return explain_failure(pid, ESRCH, err);
	group_libraries(process);
	return true;
}

void process_usage_destroy(struct process_usage *process)
{
	vec_for(mapping, &process->mappings)
		free(mapping->name);
	vec_free(&process->mappings);
	vec_free(&process->libraries);
	free(process->command);
}
