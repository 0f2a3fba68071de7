#include "recorder/leaks/scan.h"

#include <string.h>

#include "common/protocol/affix.h"
#include "recorder/leaks/marking.h"

struct lost_rows {
	const struct process_stream *stream;
	struct block_index *index;
	VEC(struct lost_row) rows;
	struct idmap row_of_class;
};

static void add_lost(void *context, uint32_t block, struct block_sum indirect)
{
	struct lost_rows *lost = context;
	const struct event_sink *sink = &lost->stream->recording->sinks[LEDGER_HEAP];
	const struct allocation_class *alloc_class = block_index_class(lost->index, block);
	uint32_t class_id = lost->index->class_ids[block];
	const struct recording *recording = lost->stream->recording;
	uint64_t age_ms = block_age_ms(block_table_slot(&lost->stream->blocks, block_index_address(lost->index, block)),
	                               recording);
	uint64_t time_ms = recording->now_ms - MIN(age_ms, recording->now_ms);
	struct lost_row none = { alloc_class->stack, alloc_class->thread, .size = alloc_class->size,
		                 .first_ms = time_ms };
	struct lost_row *row = vec_item_for(&lost->rows, &lost->row_of_class, class_id, none);

	row->marks_passed = MAX(event_sink_marks_of(sink, class_id), sink->earlier_marks) - sink->earlier_marks;
	row->first_ms = MIN(row->first_ms, time_ms);
	row->last_ms = MAX(row->last_ms, time_ms);
	row->direct.bytes += alloc_class->size;
	row->direct.blocks++;
	row->indirect.bytes += indirect.bytes;
	row->indirect.blocks += indirect.blocks;
}

/*
 * The loader links its blocks, dynamic TLS among them, through ones that it got before any hook could see them. An
 * allocator's own blocks hang from its data, which is no root.
 */
static void keep_hidden_owners_blocks(struct marking *marking, const struct process_stream *stream)
{
	const struct catalog *catalog = &stream->recording->catalog;
	const struct block_index *index = marking->graph->index;
	AUTO_FREE bool *is_owner = xcalloc(catalog->modules.count, sizeof(*is_owner));

	for (size_t module = 0; module < catalog->modules.count; module++) {
		const char *file = basename(catalog_text(catalog, catalog->modules.items[module].path));

		is_owner[module] = starts_with(file, "ld-linux") || starts_with(file, "ld-2.") ||
		                   starts_with(file, "ld64.so") || is_allocator_library(stream, file);
	}
	for (uint32_t block = 0; block < index->count; block++)
		if (marking->states[block] == 0 &&
		    is_owner[catalog_frame_of(catalog, block_index_class(index, block)->stack)->module])
			marking_keep(marking, block);
}

static bool mark(struct process_stream *stream, struct block_index *index, const struct roots *roots,
                 struct process_memory *memory, struct xt_error *err)
{
	struct catalog *catalog = &stream->recording->catalog;
	struct lost_rows lost = { stream, .index = index };
	struct pointer_graph graph;
	struct marking marking;
	uint64_t word;

	pointer_graph_build(&graph, index, memory);
	marking_init(&marking, &graph);
	marking_follow_roots(&marking, roots->all.items, roots->all.count);
	keep_hidden_owners_blocks(&marking, stream);
	if (!process_memory_is_void(memory))
		marking_find_lost(&marking, add_lost, &lost);
	/* The files of a process that dies just come out short. */
	process_memory_read(memory, index->bounds.start, &word, sizeof(word));

	bool is_whole = !process_memory_is_void(memory);

	if (is_whole) {
		vec_for(row, &lost.rows)
			vec_push(&catalog->leaks.lost, *row);
		holders_finish(&marking.holders, stream, process_stream_live_bytes(stream));
	}
	vec_free(&lost.rows);
	idmap_destroy(&lost.row_of_class);
	marking_destroy(&marking);
	pointer_graph_destroy(&graph);
	return is_whole ||
	       failure(err, memory->is_gone ? "it ended during the check" : "the check was taking too long");
}

static unsigned sizes_per_doubling(const struct process_stream *stream)
{
	enum { OF_TCMALLOC = 8, OF_JEMALLOC_AND_MIMALLOC = 4 };
	const struct catalog *catalog = &stream->recording->catalog;
	const char *allocator = catalog_text(catalog, catalog->processes.items[stream->process].allocator);

	return !*allocator ? 0 : strstr(allocator, "tcmalloc") ? OF_TCMALLOC : OF_JEMALLOC_AND_MIMALLOC;
}

bool leak_scan(struct process_stream *stream, const still_threads *threads, struct process_memory *memory,
               struct xt_error *err)
{
	const struct recording *recording = stream->recording;
	struct block_index index;
	struct roots roots = { 0 };
	bool is_done = block_index_build(&index, &stream->blocks, recording->sinks[LEDGER_HEAP].counter.classes.items,
	                                 sizes_per_doubling(stream)) ||
	               failure(err, "its blocks are spread over more than a terabyte");

	if (is_done && index.count > 0)
		is_done =
			(roots_find(&roots, stream, threads, memory) || failure(err, "its mappings cannot be read")) &&
			mark(stream, &index, &roots, memory, err);
	roots_destroy(&roots);
	block_index_destroy(&index);
	return is_done;
}
