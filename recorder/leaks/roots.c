/* Each source of knowledge claims ranges of the address space, and a later claim overrides an earlier one. */
#include "recorder/leaks/roots.h"

#include <link.h>
#include <string.h>

#include "common/base/procfs.h"
#include "common/base/sorted.h"
#include "common/protocol/affix.h"
#include "common/protocol/arch/cpu.h"
#include "recorder/glibc_heap.h"
#include "recorder/leaks/kernel_pointers.h"

enum {
	MAX_GUARD_BYTES = 1 << 20,
	MAX_HEADERS_BYTES = 2048,
	DESCRIPTOR_BYTES = 4096,      /* at least glibc's struct pthread, which is near the top of a thread's stack */
	SPECIFIC_VALUES_BYTES = 2304, /* how far from the thread pointer thread-specific values may lie */
	FIRST_SPECIFIC_BYTES = 512,
	MAX_SEARCHED_BYTES = 1 << 20,
	SPARE_TLS_BYTES = 4096, /* at least what glibc keeps for modules that are loaded later */
};

/* In the order in which they override each other. */
enum layer {
	LAYER_MAPPING,
	LAYER_HEAP,
	LAYER_MODULE,
	LAYER_OWN_MAPPING,
	LAYER_STACK,
	LAYER_TLS,
	LAYER_UNUSED,
	LAYER_COUNT
};

/* HOLDER_UNKNOWN: no root. */
typedef VEC(struct root) claim_list;

struct stack_mapping {
	struct address_range range;
	bool is_main;
};

struct survey {
	const struct process_stream *stream;
	const still_threads *threads;
	struct process_memory *memory;
	struct names *names;
	bool knows_all_blocks;
	claim_list claims[LAYER_COUNT];
	VEC(struct stack_mapping) stacks;
	uint64_t tls_bytes;
};

static void claim(struct survey *survey, enum layer layer, struct root root)
{
	if (root.range.start < root.range.end)
		vec_push(&survey->claims[layer], root);
}

static void claim_unused(struct survey *survey, enum layer layer, uint64_t start, uint64_t end)
{
	claim(survey, layer, (struct root){ .range = { start, end } });
}

/* Between the known blocks lie free ones and malloc's own lists, and perhaps blocks that were never recorded. */
static void claim_heap(struct survey *survey, uint64_t start, uint64_t end)
{
	claim(survey, LAYER_HEAP,
	      (struct root){ { start, end }, .kind = survey->knows_all_blocks ? HOLDER_UNKNOWN : HOLDER_OLDER_BLOCK });
}

static bool uses_glibc_malloc(const struct process_stream *stream)
{
	return stream->recording->catalog.processes.items[stream->process].allocator == 0;
}

bool is_allocator_library(const struct process_stream *stream, const char *file)
{
	const struct catalog *catalog = &stream->recording->catalog;
	const char *allocator = basename(catalog_text(catalog, catalog->processes.items[stream->process].allocator));

	/* The file may be named through a link, with less of its version. */
	return starts_with(allocator, "lib") && strstr(allocator, "malloc") &&
	       strncmp(file, allocator, strcspn(allocator, ".") + 1) == 0;
}

static void claim_module(struct survey *survey, const struct procfs_mapping *first)
{
	union {
		ElfW(Ehdr) header;
		char bytes[MAX_HEADERS_BYTES];
	} start;
	const char *file = basename(first->path);
	bool is_programs = !starts_with(file, "libxtrack_preload.") && !is_allocator_library(survey->stream, file);
	uint64_t bias = 0;
	bool has_bias = false;

	process_memory_read(survey->memory, first->start, &start, sizeof(start));
	for (size_t i = 0; memcmp(start.bytes, ELFMAG, SELFMAG) == 0 && i < start.header.e_phnum; i++) {
		ElfW(Phdr) segment;

		if (start.header.e_phoff >= sizeof(start) ||
		    start.header.e_phoff + (i + 1) * sizeof(segment) > sizeof(start))
			break;
		memcpy(&segment, start.bytes + start.header.e_phoff + i * sizeof(segment), sizeof(segment));
		if (segment.p_type == PT_TLS)
			survey->tls_bytes += MIN(segment.p_memsz, UINT32_MAX) + MIN(segment.p_align, UINT32_MAX);
		if (segment.p_type != PT_LOAD)
			continue;
		bias = has_bias ? bias : first->start - (segment.p_vaddr - segment.p_offset);
		has_bias = true;
		if (segment.p_flags & PF_W)
			claim(survey, LAYER_MODULE,
			      (struct root){ { bias + segment.p_vaddr, bias + segment.p_vaddr + segment.p_memsz },
			                     .kind = is_programs ? HOLDER_GLOBAL : HOLDER_UNKNOWN,
			                     .name = names_intern(survey->names, file),
			                     .module_bias = bias,
			                     .is_libcs =
			                             starts_with(file, "libc.so") || starts_with(file, "libc-2.") });
	}
}

/* Reading a device's memory may have effects. */
static bool may_hold_pointers(const struct procfs_mapping *mapping)
{
	const char *path = mapping->path;

	if (starts_with(path, "/memfd:xtrack") || starts_with(path, "anon_inode:") || starts_with(path, "/sys/") ||
	    (starts_with(path, "/dev/") && !starts_with(path, "/dev/zero") && !starts_with(path, "/dev/shm/") &&
	     !starts_with(path, "/dev/hugepages/")))
		return false;
	return mapping->bytes[SMAPS_ANONYMOUS] + mapping->bytes[SMAPS_SWAP] + mapping->bytes[SMAPS_PRIVATE_HUGETLB] +
	                       mapping->bytes[SMAPS_SHARED_HUGETLB] >
	               0 ||
	       (mapping->permissions[1] == 'w' && mapping->permissions[3] == 's' && mapping->bytes[SMAPS_RSS] > 0);
}

static void claim_mapping(struct survey *survey, const struct procfs_mapping *mapping, bool follows_guard)
{
	bool glibc_malloc = uses_glibc_malloc(survey->stream);
	struct address_range range = { mapping->start, mapping->end };
	struct thread_heap_header header;

	claim(survey, LAYER_MAPPING,
	      (struct root){ range, .kind = HOLDER_MAPPING,
	                     .name = names_intern(survey->names, basename(mapping->path)) });
	/* When glibc tags its blocks, it maps the main heap too. */
	if (strcmp(mapping->path, "[heap]") == 0 || (glibc_malloc && mapping->has_memory_tags))
		claim_heap(survey, range.start, range.end);
	if (strcmp(mapping->path, "[stack]") == 0 ||
	    (follows_guard && mapping->inode == 0 && !mapping->has_memory_tags && strcmp(mapping->path, "[heap]") != 0))
		vec_push(&survey->stacks, (struct stack_mapping){ range, strcmp(mapping->path, "[stack]") == 0 });
	for (uint64_t at = range.start;
	     glibc_malloc && mapping->inode == 0 && at < range.end && at % THREAD_HEAP_BYTES == 0 &&
	     thread_heap_read(survey->memory->fd, at, &header);
	     at += THREAD_HEAP_BYTES)
		claim_heap(survey, at, at + header.writable_size);
}

/* From glibc 2.42 on, a stack's guard is a marker within its mapping, which cannot be read. */
static bool starts_with_guard(const struct survey *survey, const struct procfs_mapping *mapping)
{
	char byte;

	return !*mapping->path && pread(survey->memory->fd, &byte, 1, (off_t)mapping->start) < 0;
}

static bool claim_mappings(struct survey *survey)
{
	struct maps_reader reader;
	struct procfs_mapping mapping, first = { 0 };
	AUTO_FREE char *first_path = NULL;
	uint64_t guard_end = 0;

	if (!maps_open(&reader, survey->stream->pid, "smaps"))
		return false;
	while (maps_next(&reader, &mapping)) {
		/* A file that is mapped only to be read has no code mapped, and is no module. */
		if (mapping.offset == 0 && mapping.inode != 0) {
			free(first_path);
			first = mapping;
			first.path = first_path = xstrdup(mapping.path);
		}
		if (first.inode != 0 && mapping.inode == first.inode && strcmp(mapping.permissions, "r-xp") == 0) {
			claim_module(survey, &first);
			first.inode = 0;
		}
		if (may_hold_pointers(&mapping))
			claim_mapping(survey, &mapping,
			              mapping.start == guard_end || starts_with_guard(survey, &mapping));
		if (strcmp(mapping.permissions, "---p") == 0 && mapping.end - mapping.start <= MAX_GUARD_BYTES)
			guard_end = mapping.end;
	}
	return maps_close(&reader);
}

static void claim_recorded_ranges(struct survey *survey)
{
	const struct process_stream *stream = survey->stream;
	const struct allocation_class *classes = stream->recording->sinks[LEDGER_MAPPED].counter.classes.items;
	AUTO_FREE piece_list pieces = { 0 };

	mapped_ranges_list(&stream->ranges, &pieces);
	vec_for(piece, &pieces) {
		if (piece->mapping->class_id == NO_CLASS)
			claim_heap(survey, piece->start, piece->end);
		else
			claim(survey, LAYER_OWN_MAPPING,
			      (struct root){ { piece->start, piece->end },
			                     .kind = HOLDER_MAPPING,
			                     .mapping_stack = classes[piece->mapping->class_id].stack });
	}
	vec_for(range, &stream->own_memory)
		claim_unused(survey, LAYER_UNUSED, range->start, range->end);
}

/*
 * glibc keeps the stack of a thread that has ended. In its descriptor, a table follows the first thread-specific values
 * and points at them. Returns where that descriptor and the thread's TLS start, or 0.
 */
static uint64_t find_thread_data(const struct survey *survey, struct address_range stack)
{
	uint64_t size = DESCRIPTOR_BYTES + (TLS_FOLLOWS_DESCRIPTOR ? survey->tls_bytes + SPARE_TLS_BYTES : 0);

	size = MIN(MIN(size, MAX_SEARCHED_BYTES), stack.end - stack.start) & -sizeof(uint64_t);

	AUTO_FREE uint64_t *words = xcalloc(size, 1);

	process_memory_read(survey->memory, stack.end - size, words, size);
	for (uint64_t at = stack.end - size, *word = words; at < stack.end; at += sizeof(*word), word++)
		if (*word == at - FIRST_SPECIFIC_BYTES)
			return at - MIN(at, SPECIFIC_TABLE_AT + (TLS_FOLLOWS_DESCRIPTOR ? 0 : survey->tls_bytes));
	return 0;
}

/* A stack that several threads share, or that one has left for another, stays a root as a whole. */
static void claim_stack(struct survey *survey, const struct stack_mapping *stack)
{
	struct address_range range = stack->range;
	const struct still_thread *runner = NULL;
	size_t runners = 0, descriptors = 0;
	bool is_runners = stack->is_main;

	vec_for(thread, survey->threads) {
		bool runs_here = thread->lowest_used - range.start < range.end - range.start;
		bool has_descriptor = thread->thread_pointer - range.start < range.end - range.start;

		runner = runs_here ? thread : runner;
		runners += runs_here;
		descriptors += has_descriptor;
		is_runners |= runs_here && has_descriptor;
	}
	if (runner)
		claim(survey, LAYER_STACK, (struct root){ range, .kind = HOLDER_STACK, .tid = runner->tid });
	if (runners == 1 && descriptors <= 1 && is_runners)
		claim_unused(survey, LAYER_UNUSED, range.start, runner->lowest_used);
	if (runners + descriptors == 0 && !stack->is_main)
		claim_unused(survey, LAYER_UNUSED, range.start, find_thread_data(survey, range));
}

static void claim_threads(struct survey *survey)
{
	vec_for(stack, &survey->stacks)
		claim_stack(survey, stack);
	vec_for(thread, survey->threads) {
		uint64_t pointer = thread->thread_pointer;
		uint64_t below = TLS_FOLLOWS_DESCRIPTOR ? SPECIFIC_VALUES_BYTES : survey->tls_bytes;
		uint64_t above = TLS_FOLLOWS_DESCRIPTOR ? survey->tls_bytes : SPECIFIC_VALUES_BYTES;

		claim(survey, LAYER_TLS,
		      (struct root){ { pointer - MIN(pointer, below), pointer + above },
		                     .kind = HOLDER_TLS,
		                     .tid = thread->tid,
		                     .is_allocators_too = !uses_glibc_malloc(survey->stream) });
	}
}

/* Paints each claim onto the cells between all their bounds. */
static void settle_claims(const struct survey *survey, struct roots *roots)
{
	AUTO_FREE word_values bounds = { 0 };

	for (int layer = 0; layer < LAYER_COUNT; layer++) {
		vec_for(claimed, &survey->claims[layer]) {
			vec_push(&bounds, claimed->range.start);
			vec_push(&bounds, claimed->range.end);
		}
	}
	vec_for(freed, &survey->stream->recent_frees) {
		vec_push(&bounds, freed->start);
		vec_push(&bounds, freed->end);
	}
	vec_sort(&bounds, by_leading_number);

	AUTO_FREE const struct root **cells = xcalloc(bounds.count + 1, sizeof(*cells));

	for (int layer = 0; layer < LAYER_COUNT; layer++)
		vec_for(claimed, &survey->claims[layer])
			for (size_t cell = vec_count_up_to(&bounds, claimed->range.start) - 1;
			     bounds.items[cell] < claimed->range.end; cell++)
				cells[cell] = layer == LAYER_MAPPING || cells[cell] ? claimed : NULL;
	/* Memory in which a block was freed lately is part of no older one. After a pause it may be of a newer one. */
	vec_for(freed, &survey->stream->recent_frees)
		for (size_t cell = vec_count_up_to(&bounds, freed->start) - 1;
		     !survey->stream->has_paused && freed->start < freed->end && bounds.items[cell] < freed->end;
		     cell++)
			cells[cell] = cells[cell] && cells[cell]->kind == HOLDER_OLDER_BLOCK ? NULL : cells[cell];
	for (size_t cell = 0; cell + 1 < bounds.count; cell++) {
		if (!cells[cell] || cells[cell]->kind == HOLDER_UNKNOWN || bounds.items[cell] == bounds.items[cell + 1])
			continue;
		vec_push(&roots->all, *cells[cell]);
		vec_last(&roots->all)->range = (struct address_range){ bounds.items[cell], bounds.items[cell + 1] };
	}
}

bool roots_find(struct roots *roots, const struct process_stream *stream, const still_threads *threads,
                struct process_memory *memory)
{
	struct survey survey = { stream, threads, memory, &stream->recording->catalog.names,
		                 .knows_all_blocks = stream->is_seen_from_start && !stream->has_paused };
	bool found = claim_mappings(&survey);

	*roots = (struct roots){ 0 };
	claim_recorded_ranges(&survey);
	claim_threads(&survey);
	settle_claims(&survey, roots);
	vec_for(thread, threads)
		vec_push(&roots->all,
		         (struct root){ .values = &thread->registers, .kind = HOLDER_REGISTERS, .tid = thread->tid });
	kernel_pointers_list(stream->pid, &roots->kernel_values);
	vec_push(&roots->all, (struct root){ .values = &roots->kernel_values, .kind = HOLDER_KERNEL });
	for (int layer = 0; layer < LAYER_COUNT; layer++)
		vec_free(&survey.claims[layer]);
	vec_free(&survey.stacks);
	return found;
}

void roots_destroy(struct roots *roots)
{
	vec_free(&roots->all);
	vec_free(&roots->kernel_values);
}
