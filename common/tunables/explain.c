#include "common/tunables/explain.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 64, LETTERS_PER_EDIT = 3 };

static const struct {
	const char *name, *meaning;
} meanings[] = {
	{ "malloc.mmap_threshold", "A block this large gets its own mapping if the heap has no room for it" },
	{ "malloc.trim_threshold", "Free bytes at the top of the heap at which free shrinks it; -1: never" },
	{ "malloc.top_pad", "Spare bytes added when the heap grows, and kept when it shrinks" },
	{ "malloc.mmap_max", "Most blocks with their own mapping at one time; 0: none" },
	{ "malloc.arena_max", "Most arenas that threads spread over; unset (0): 8 per CPU" },
	{ "malloc.arena_test", "Arenas made before the limit of 8 per CPU applies; unused with arena_max" },
	{ "malloc.mxfast", "Largest chunk kept unmerged in a fastbin; 0: no fastbins" },
	{ "malloc.perturb", "Byte that fills freed blocks; its complement fills new ones; 0: off" },
	{ "malloc.tcache_max", "Largest request served from a thread's own cache" },
	{ "malloc.tcache_count", "Blocks of each size in a thread's own cache; 0: no cache" },
	{ "malloc.tcache_unsorted_limit", "Unsorted chunks examined while refilling a thread's cache; 0: all" },
	{ "malloc.hugetlb", "1: transparent huge pages; 2 or a page size: reserved huge pages" },
	{ "malloc.check", "Abort on double frees and small overruns; needs libc_malloc_debug" },
	{ "rtld.nns", "Link namespaces that static TLS is reserved for" },
	{ "rtld.optional_static_tls", "Spare bytes of static TLS for libraries loaded with dlopen" },
	{ "rtld.dynamic_sort", "How libraries are ordered: 1 is the old algorithm, 2 depth first" },
	{ "rtld.enable_secure", "1: run as if set-uid, ignoring unsafe variables" },
	{ "rtld.execstack", "Executable stacks: 0 refuses them, 1 allows them, 2 forces them" },
	{ "pthread.mutex_spin_count", "Most spins on an adaptive mutex before sleeping" },
	{ "pthread.rseq", "1: register restartable sequences for each thread" },
	{ "pthread.stack_cache_size", "Bytes of ended threads' stacks that stay mapped for reuse" },
	{ "pthread.stack_hugetlb", "0: keep transparent huge pages out of thread stacks" },
	{ "mem.tagging", "AArch64 memory tagging for malloc, as a bit mask" },
	{ "mem.decorate_maps", "1: name glibc's anonymous mappings in /proc/PID/maps" },
	{ "gmon.minarcs", "Least call-graph arcs that gprof's buffer holds" },
	{ "gmon.maxarcs", "Most call-graph arcs that gprof's buffer holds" },
	{ "elision.enable", "1: elide locks with hardware transactions" },
	{ "elision.tries", "Attempts at a transaction before taking the lock" },
	{ "elision.skip_lock_busy", "Lock calls without elision after finding the lock held" },
	{ "elision.skip_lock_internal_abort", "Lock calls without elision after an aborted transaction" },
	{ "elision.skip_lock_after_retries", "Lock calls without elision after all attempts failed" },
	{ "elision.skip_trylock_internal_abort", "Trylock calls without elision after an aborted transaction" },
	{ "cpu.hwcaps", "CPU features to turn on or off, such as -AVX2,-ERMS" },
	{ "cpu.hwcap_mask", "Hardware capabilities considered in the search for libraries" },
	{ "cpu.name", "The CPU model that string functions are chosen for" },
	{ "cpu.plt_rewrite", "Rewrite PLT entries as direct jumps: 1 for 32-bit ones, 2 also for 64-bit" },
	{ "cpu.prefer_map_32bit_exec", "1: map libraries in the lowest 2 GiB" },
	{ "cpu.x86_data_cache_size", "Bytes of data cache that string functions assume" },
	{ "cpu.x86_shared_cache_size", "Bytes of shared cache that string functions assume" },
	{ "cpu.x86_non_temporal_threshold", "Copies this large bypass the cache" },
	{ "cpu.x86_memset_non_temporal_threshold", "Fills this large bypass the cache" },
	{ "cpu.x86_rep_movsb_threshold", "Copies this large use rep movsb" },
	{ "cpu.x86_rep_stosb_threshold", "Fills this large use rep stosb" },
	{ "cpu.x86_ibt", "Indirect branch tracking: on, off or permissive" },
	{ "cpu.x86_shstk", "Shadow stacks: on, off or permissive" },
};

const char *tunable_meaning(const char *name)
{
	const char *dot = strchr(name, '.');

	for (size_t i = 0; dot && i < LENGTH(meanings); i++)
		if (strcmp(dot + 1, meanings[i].name) == 0)
			return meanings[i].meaning;
	return "";
}

PRINTF_LIKE(1) static struct phrase phrase(const char *format, ...)
{
	struct phrase out;

	FORMAT_ARGUMENTS(out.text, format);
	return out;
}

struct phrase describe_range(uint64_t min, uint64_t max)
{
	if (max != SIZE_MAX)
		return phrase("%" PRIu64 " to %" PRIu64, min, max);
	return min == 0 ? phrase("any") : phrase("%" PRIu64 " or more", min);
}

struct phrase describe_malloc_range(enum malloc_tunable_id id, unsigned minor)
{
	struct malloc_tunable tunable = malloc_tunable(id, minor);

	if (id == TUNABLE_HUGETLB && tunable.max > 0)
		return phrase("0, 1, 2 or a page size");
	return describe_range(tunable.min, tunable.max);
}

/* Letters to insert, delete or replace. Both names are at most LONGEST_NAME long. */
static size_t edit_distance(struct slice from, struct slice to)
{
	size_t row[LONGEST_NAME + 1] = { 0 };

	for (size_t j = 0; j <= to.length; j++)
		row[j] = j;
	for (size_t i = 0; i < from.length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < to.length; j++) {
			size_t replaced = diagonal + (tunable_fold(from.text[i]) != to.text[j]);

			diagonal = row[j + 1];
			row[j + 1] = MIN(replaced, MIN(row[j], row[j + 1]) + 1);
		}
	}
	return row[to.length];
}

/* The last part of the name: a wrong namespace is just another typo. */
static struct slice leaf_of(struct slice name)
{
	name = tunable_bare_name(name);

	const char *dot = memrchr(name.text, '.', name.length);

	return dot ? (struct slice){ dot + 1, name.text + name.length - dot - 1 } : name;
}

/* The distance, or less if the words are only in another order, as in max_arena. */
static size_t name_distance(struct slice typed, struct slice known)
{
	if (typed.length > LONGEST_NAME || known.length > LONGEST_NAME)
		return SIZE_MAX;

	size_t distance = edit_distance(typed, known);
	const char *gap = memchr(typed.text, '_', typed.length);
	char swapped[LONGEST_NAME + 1];

	if (!gap)
		return distance;
	snprintf(swapped, sizeof(swapped), "%.*s_%.*s", (int)(typed.text + typed.length - gap - 1), gap + 1,
	         (int)(gap - typed.text), typed.text);
	return MIN(distance, edit_distance(slice_of(swapped), known));
}

const char *nearest_tunable(struct slice name, const struct loader_list *loader)
{
	struct slice typed = leaf_of(name);
	size_t least = typed.length / LETTERS_PER_EDIT + 1;
	const char *nearest = NULL;

	for (size_t i = 0; i < MALLOC_TUNABLE_COUNT + (loader ? loader->tunables.count : 0); i++) {
		const char *known = i < MALLOC_TUNABLE_COUNT ? malloc_tunable(i, 0).name
		                                             : loader->tunables.items[i - MALLOC_TUNABLE_COUNT].name;
		size_t distance = name_distance(typed, leaf_of(slice_of(known)));

		if (distance < least) {
			least = distance;
			nearest = known;
		}
	}
	return nearest;
}

struct phrase describe_unknown(struct slice name, const struct loader_list *loader)
{
	const char *nearest = nearest_tunable(name, loader);

	if (nearest)
		return phrase("no such tunable; did you mean %s?", nearest);
	return phrase("no such tunable; xtrack --list-tunables shows them all");
}

struct phrase describe_live_obstacle(const struct tunable_entry *entry, unsigned minor)
{
	static const char fixed[] = "cannot be changed in a running process; set it when the program starts";
	enum malloc_tunable_id id;
	uint64_t value;
	struct slice bare = tunable_bare_name(entry->name);

	switch (tunable_check_live(entry, minor, &id, &value)) {
	case LIVE_UNKNOWN:
		if (memchr(bare.text, '.', bare.length))
			return phrase("what is outside glibc.malloc %s", fixed);
		return describe_unknown(entry->name, NULL);
	case LIVE_FIXED:
		return phrase("%s %s", malloc_tunable(id, minor).name, fixed);
	case LIVE_NOT_A_NUMBER:
		return phrase("the value must be a number or a size, such as 65536 or 64K");
	case LIVE_OUT_OF_RANGE:
		return phrase("the range is %s", describe_malloc_range(id, minor).text);
	case LIVE_TOO_WIDE:
		return phrase("a running process takes at most %d", INT_MAX);
	case LIVE_POSSIBLE:
		break;
	}
	return phrase("it was not applied");
}
