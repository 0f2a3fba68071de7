#include "tools/tune/candidates.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/tunables/loader.h"
#include "common/tunables/tunable_set.h"
#include "tools/tune/statistics.h"

static const struct {
	enum goal goal;
	const char *tunables;
} settings[] = {
	/* Threads that each keep an arena full of free memory. */
	{ GOAL_MEMORY, "arena_max=2" },
	{ GOAL_MEMORY, "arena_max=1" },
	/* Large blocks that stay on the heap, under small ones that live longer. 128K only stops the threshold rising.
	 */
	{ GOAL_MEMORY, "mmap_threshold=128K" },
	{ GOAL_MEMORY, "mmap_threshold=16K" },
	{ GOAL_MEMORY, "mmap_threshold=16K:top_pad=0" },
	/* Small freed blocks that are never merged. */
	{ GOAL_MEMORY, "tcache_count=0:mxfast=0" },
	{ GOAL_MEMORY, "arena_max=1:mmap_threshold=16K:mxfast=0" },

	/* Pages that go back to the kernel, only to be faulted in again. */
	{ GOAL_TIME, "trim_threshold=64M" },
	{ GOAL_TIME, "trim_threshold=1G:mmap_threshold=32M" },
	{ GOAL_TIME, "trim_threshold=1G:mmap_max=0:top_pad=64M" },
	/* Bursts of small blocks that overflow the thread's cache. */
	{ GOAL_TIME, "tcache_count=4096" },
	/* Page faults and TLB misses in a large heap. */
	{ GOAL_TIME, "hugetlb=1" },
	{ GOAL_TIME, "hugetlb=1:top_pad=64M:mmap_threshold=32M" },
};

static const struct {
	const char *name;
	char *libraries[2];
} allocators[] = {
	{ "jemalloc", { "libjemalloc.so.2" } },
	{ "mimalloc", { "libmimalloc.so.3", "libmimalloc.so.2" } },
	{ "tcmalloc", { "libtcmalloc_minimal.so.4", "libtcmalloc.so.4" } },
};

/* NULL if this glibc lacks one of them. */
static char *tunables_assignment(const char *tunables)
{
	tunable_set set = { 0 };
	struct xt_error unused;
	char *assignment = NULL;

	if (tunable_set_add(&set, tunables, &unused)) {
		AUTO_FREE char *merged = tunable_set_merge(&set, getenv(TUNABLES_VARIABLE));

		assignment = xasprintf(TUNABLES_VARIABLE "=%s", merged);
	}
	tunable_set_destroy(&set);
	return assignment;
}

/* The loader says where it would find the library, without running any of it. NULL if nowhere. */
static char *preload_assignment(char *library)
{
	struct xt_error unused;
	AUTO_FREE char *program = xasprintf("/proc/%d/exe", getpid()), *label = xasprintf("\t%s => /", library);
	AUTO_FREE char *listing =
		loader_ask((char *[]){ NULL, "--preload", library, "--list", program, NULL }, &unused);
	const char *line = listing ? strstr(listing, label) : NULL, *inherited = getenv("LD_PRELOAD") ?: "";

	if (!line)
		return NULL;

	const char *path = line + strlen(label) - 1;

	return xasprintf("LD_PRELOAD=%.*s%s%s", (int)strcspn(path, " \n"), path, *inherited ? ":" : "", inherited);
}

candidate_list candidates_create(void)
{
	candidate_list candidates = { 0 };

	vec_push(&candidates, (struct candidate){ .name = "as it is", .verdict = VERDICT_BASELINE });
	for (size_t i = 0; i < LENGTH(settings); i++) {
		struct candidate candidate = { .name = settings[i].tunables,
			                       .assignment = tunables_assignment(settings[i].tunables) };

		candidate.serves[settings[i].goal] = true;
		if (candidate.assignment)
			vec_push(&candidates, candidate);
	}
	for (size_t i = 0; i < LENGTH(allocators); i++) {
		struct candidate candidate = { .name = allocators[i].name, .serves = { true, true } };

		for (size_t j = 0; j < LENGTH(allocators[i].libraries) && allocators[i].libraries[j]; j++)
			candidate.assignment = candidate.assignment ?: preload_assignment(allocators[i].libraries[j]);
		if (candidate.assignment)
			vec_push(&candidates, candidate);
	}
	return candidates;
}

void candidates_destroy(candidate_list *candidates)
{
	vec_for(candidate, candidates) {
		free(candidate->assignment);
		vec_free(&candidate->runs);
	}
	vec_free(candidates);
}

double candidate_median(const struct candidate *candidate, enum measure measure, size_t first)
{
	AUTO_FREE samples values = { 0 };

	for (size_t i = first; i < candidate->runs.count; i++)
		vec_push(&values, candidate->runs.items[i].measures[measure]);
	return samples_median(&values);
}
