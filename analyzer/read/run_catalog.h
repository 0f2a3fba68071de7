/* Joins the catalogs of a run's files into one, in which each stack, process and thread appears once. */
#pragma once
#include "analyzer/read/translation.h"
#include "common/trace/format.h"

typedef VEC(uint32_t) id_list;

/* Zeroed but for ids.to, it is ready. */
struct run_catalog {
	struct translation ids; /* of the file in hand */
	size_t carried_processes, marks_taken;
	id_list frames, stacks, processes, threads;
	struct idmap frame_of_place, stack_of_node, process_of_pid, thread_of_tid;
};

void run_catalog_begin_file(struct run_catalog *run, const struct catalog *file, const struct trace_part *part,
                            uint64_t start_ms);

/* Takes what the file's catalog has gained in code, stacks, processes, threads and marks. */
void run_catalog_update(struct run_catalog *run);

/* Adds all the rest, once for each file, to the run's catalog or to a copy of it. */
void run_catalog_add_remarks(const struct run_catalog *run, struct catalog *to);

void run_catalog_destroy(struct run_catalog *run);
