#include "recorder/resident/layout.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/base/sorted.h"
#include "common/protocol/affix.h"
#include "recorder/glibc_heap.h"
#include "recorder/pagemap.h"

enum { MAX_GUARD_BYTES = 65536, PAGEMAP_BATCH = 2048 };

struct claim {
	uint64_t start, end;
	enum owner owner;
};

struct layout_reader {
	const struct resident_subject *subject;
	struct memory_layout *layout;
	struct resident_snapshot *snapshot;
	struct names *names;

	VEC(struct claim) claims; /* ascending, like the stack addresses */
	VEC(uint64_t) stack_addresses;
	size_t next_claim, next_stack;
	struct idmap library_of_path;
	const struct procfs_mapping *guarded_mapping; /* the one being divided, if it starts with a guard marker */
	uint64_t previous_end;
	enum owner next_owner;     /* of an anonymous mapping that starts at previous_end */
	int memory_fd, pagemap_fd; /* -1 if it cannot be read */
	bool tried_memory, saw_ring;
};

static uint64_t round_up(uint64_t address, uint64_t alignment)
{
	return (address + alignment - 1) & -alignment;
}

static void add_claims(struct layout_reader *state, const struct address_range *ranges, size_t count, enum owner owner)
{
	uint64_t page = getpagesize();

	for (size_t i = 0; i < count; i++)
		vec_push(&state->claims,
		         (struct claim){ round_up(ranges[i].start, page), round_up(ranges[i].end, page), owner });
}

static void gather_claims(struct layout_reader *state)
{
	const struct resident_subject *subject = state->subject;

	add_claims(state, subject->mapped, subject->mapped_count, OWNER_MAPPED);
	add_claims(state, subject->tracer, subject->tracer_count, OWNER_TRACER);
	vec_sort(&state->claims, by_leading_number);
	for (size_t i = 0; i < subject->stack_address_count; i++)
		vec_push(&state->stack_addresses, subject->stack_addresses[i]);
	vec_sort(&state->stack_addresses, by_leading_number);
}

/* Whether a thread heap starts at span->start. If so, says which arena it is part of. */
static bool read_thread_heap(struct layout_reader *state, struct owned_range *span, bool starts_range)
{
	struct thread_heap_header header;

	/* Reading an untouched page would give the process page tables for it. */
	if (!starts_range && !pagemap_has(state->pagemap_fd, span->start, PAGEMAP_PRESENT))
		return false;
	if (!state->tried_memory)
		state->memory_fd = procfs_open(state->subject->pid, "mem", O_RDONLY);
	state->tried_memory = true;
	if (state->memory_fd < 0) { /* ptrace is restricted: go by the alignment, and take each heap for an arena */
		span->arena = span->start;
		return starts_range;
	}
	if (!thread_heap_read(state->memory_fd, span->start, &header))
		return false;
	span->arena = header.arena;
	span->previous_heap = header.previous;
	return true;
}

static void add_span(struct layout_reader *state, struct owned_range span)
{
	if (span.start < span.end)
		vec_push(&state->layout->spans, span);
}

/*
 * From glibc 2.42 on, a stack's guard is a marker in the page table, inside the stack's own mapping. Before Linux 6.15
 * pagemap shows that marker as a swapped page.
 */
static bool is_guard_marker(uint64_t entry, const struct procfs_mapping *mapping)
{
	return entry & PAGEMAP_GUARD || (entry & PAGEMAP_SWAPPED && mapping->bytes[SMAPS_SWAP] == 0);
}

static bool starts_with_guard_marker(struct layout_reader *state, const struct procfs_mapping *mapping)
{
	uint64_t entry;

	return pagemap_read(state->pagemap_fd, mapping->start, &entry, 1) == 1 && is_guard_marker(entry, mapping);
}

/* Such stacks merge with their neighbours, so a span of them is cut wherever a guard begins. */
static void add_stacks(struct layout_reader *state, struct owned_range rest)
{
	uint64_t entries[PAGEMAP_BATCH], page_bytes = getpagesize();
	bool in_guard = true;
	size_t count;

	for (uint64_t at = rest.start; (count = pagemap_read(state->pagemap_fd, at, entries,
	                                                     MIN((rest.end - at) / page_bytes, PAGEMAP_BATCH))) > 0;) {
		for (size_t i = 0; i < count; i++, at += page_bytes) {
			bool is_guard = is_guard_marker(entries[i], state->guarded_mapping);

			if (is_guard && !in_guard) {
				add_span(state,
				         (struct owned_range){ .start = rest.start, .end = at, .owner = OWNER_STACK });
				rest.start = at;
			}
			in_guard = is_guard;
		}
	}
	add_span(state, rest);
}

static void add_owned(struct layout_reader *state, uint64_t start, uint64_t end, enum owner owner)
{
	struct owned_range span = { .start = start, .end = end, .owner = owner };

	if (owner == OWNER_STACK && state->guarded_mapping)
		add_stacks(state, span);
	else
		add_span(state, span);
}

/* A thread heap merges with a mapping below it that has MAP_NORESERVE too, so it may start inside one. */
static void add_unclaimed(struct layout_reader *state, uint64_t start, uint64_t end, enum owner owner)
{
	for (uint64_t at = round_up(start, THREAD_HEAP_BYTES); state->subject->glibc_malloc && at < end;
	     at += THREAD_HEAP_BYTES) {
		struct owned_range heap = { .start = at, .end = MIN(end, at + THREAD_HEAP_BYTES), .owner = OWNER_HEAP };

		if (!read_thread_heap(state, &heap, at == start))
			continue;
		add_owned(state, start, at, owner);
		add_span(state, heap);
		start = heap.end;
	}
	add_owned(state, start, end, owner);
}

static void divide_region(struct layout_reader *state, const struct region *region, enum owner owner)
{
	uint64_t next = region->start;

	for (; state->next_claim < state->claims.count; state->next_claim++) {
		const struct claim *claim = &state->claims.items[state->next_claim];
		uint64_t start = MAX(claim->start, next), end = MIN(claim->end, region->end);

		if (start < end) {
			add_unclaimed(state, next, start, owner);
			add_span(state, (struct owned_range){ .start = start, .end = end, .owner = claim->owner });
			next = end;
			if (owner == OWNER_STATIC_DATA ||
			    owner == OWNER_TRACER_DATA) /* it cannot go on beyond another's memory */
				owner = OWNER_UNKNOWN;
		}
		if (claim->end > region->end)
			break;
	}
	add_unclaimed(state, next, region->end, owner);
}

static bool holds_stack_address(struct layout_reader *state, const struct region *region)
{
	const uint64_t *addresses = state->stack_addresses.items;

	while (state->next_stack < state->stack_addresses.count && addresses[state->next_stack] < region->start)
		state->next_stack++;
	return state->next_stack < state->stack_addresses.count && addresses[state->next_stack] < region->end;
}

static enum owner default_owner(struct layout_reader *state, const struct region *region,
                                const struct procfs_mapping *mapping)
{
	if (strcmp(mapping->path, "[heap]") == 0)
		return OWNER_HEAP;
	if (strcmp(mapping->path, "[stack]") == 0 || holds_stack_address(state, region) || state->guarded_mapping)
		return OWNER_STACK;
	return state->next_owner;
}

static void add_anonymous(struct layout_reader *state, const struct procfs_mapping *mapping)
{
	struct memory_layout *layout = state->layout;
	struct region region = {
		.start = MAX(mapping->start, state->previous_end),
		.end = mapping->end,
		.rss_bytes = mapping->bytes[SMAPS_RSS],
		.shared_bytes = mapping->bytes[SMAPS_SHARED_CLEAN] + mapping->bytes[SMAPS_SHARED_DIRTY],
		.first_span = layout->spans.count,
	};

	state->guarded_mapping = starts_with_guard_marker(state, mapping) ? mapping : NULL;
	divide_region(state, &region, default_owner(state, &region, mapping));
	region.span_count = layout->spans.count - region.first_span;

	enum owner sole = region.span_count == 1 ? vec_last(&layout->spans)->owner : OWNER_UNKNOWN;

	if (sole == OWNER_TRACER || (sole == OWNER_MAPPED && state->subject->glibc_malloc)) {
		state->snapshot->part_bytes[sole == OWNER_TRACER ? PART_TRACER : PART_MAPPED] += region.rss_bytes;
		layout->spans.count--;
	} else {
		vec_push(&layout->regions, region);
	}
}

static void add_file(struct layout_reader *state, const struct procfs_mapping *mapping)
{
	struct resident_snapshot *snapshot = state->snapshot;
	name_id path = names_intern(state->names, mapping->path);
	struct resident_library *library = vec_item_for(&snapshot->libraries, &state->library_of_path, path,
	                                                (struct resident_library){ .path = path });

	library->resident_bytes += mapping->bytes[SMAPS_RSS];
	snapshot->part_bytes[PART_FILE] += mapping->bytes[SMAPS_RSS];
}

static bool is_ring(const char *path)
{
	return starts_with(path, "/memfd:xtrack");
}

/* The shim loads libunwind-CPU.so; a program that unwinds itself links libunwind.so. */
static bool is_tracer_file(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash &&
	       (is_ring(path) || starts_with(slash, "/libxtrack_preload.") || starts_with(slash, "/libunwind-"));
}

static bool is_shared_anonymous(const struct procfs_mapping *mapping)
{
	return strcmp(mapping->path, "/dev/zero") == 0 || starts_with(mapping->path, "[anon_shmem:");
}

static void add_resident(struct layout_reader *state, const struct procfs_mapping *mapping)
{
	uint64_t *parts = state->snapshot->part_bytes;

	if (is_tracer_file(mapping->path))
		parts[PART_TRACER] += mapping->bytes[SMAPS_RSS];
	else if (is_shared_anonymous(mapping))
		parts[PART_MAPPED] += mapping->bytes[SMAPS_RSS];
	else if (mapping->path[0] != '\0' && mapping->path[0] != '[')
		add_file(state, mapping);
	else
		add_anonymous(state, mapping);
}

/* A guard page also reveals the stack of a thread that never allocated, or that has ended. */
static enum owner next_owner_after(const struct procfs_mapping *mapping)
{
	if (mapping->path[0] == '/' && strcmp(mapping->permissions, "rw-p") == 0)
		return is_tracer_file(mapping->path) ? OWNER_TRACER_DATA : OWNER_STATIC_DATA;
	if (mapping->inode == 0 && strcmp(mapping->permissions, "---p") == 0 &&
	    mapping->end - mapping->start <= MAX_GUARD_BYTES)
		return OWNER_STACK;
	return OWNER_UNKNOWN;
}

static void add_mapping(struct layout_reader *state, const struct procfs_mapping *mapping)
{
	uint64_t *facts = state->snapshot->facts.items;

	if (mapping->end <= state->previous_end)
		return;
	if (mapping->start != state->previous_end)
		state->next_owner = OWNER_UNKNOWN;
	if (mapping->bytes[SMAPS_RSS] > 0)
		add_resident(state, mapping);
	facts[FACT_HUGE_PAGE_BYTES] += mapping->bytes[SMAPS_ANONYMOUS_HUGE];
	facts[FACT_LAZY_FREE_BYTES] += mapping->bytes[SMAPS_LAZY_FREE];
	facts[FACT_SWAPPED_BYTES] += mapping->bytes[SMAPS_SWAP];
	state->saw_ring |= is_ring(mapping->path);
	state->next_owner = next_owner_after(mapping);
	state->previous_end = mapping->end;
}

bool layout_read(struct memory_layout *layout, const struct resident_subject *subject,
                 struct resident_snapshot *snapshot, struct names *names)
{
	struct layout_reader state = {
		.subject = subject, .layout = layout, .snapshot = snapshot, .names = names, .memory_fd = -1
	};
	struct procfs_mapping mapping;
	struct maps_reader reader;

	*layout = (struct memory_layout){ 0 };
	if (!maps_open(&reader, subject->pid, "smaps"))
		return false;
	state.pagemap_fd = procfs_open(subject->pid, "pagemap", O_RDONLY);
	gather_claims(&state);
	while (maps_next(&reader, &mapping))
		add_mapping(&state, &mapping);
	close_if_open(&state.memory_fd);
	close_if_open(&state.pagemap_fd);
	idmap_destroy(&state.library_of_path);
	vec_free(&state.stack_addresses);
	vec_free(&state.claims);
	return maps_close(&reader) && state.saw_ring;
}

void layout_destroy(struct memory_layout *layout)
{
	vec_free(&layout->regions);
	vec_free(&layout->spans);
}
