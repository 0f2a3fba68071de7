/* Writes a growing catalog to a trace: each call writes what is new since the last. */
#pragma once
#include "common/trace/catalog.h"
#include "common/trace/writer.h"

struct catalog_writer {
	const struct catalog *catalog;
	struct packet_builder packet;
	struct {
		size_t names, frames, named_frames, stacks, processes, threads;
		size_t marks, notes, suppressions, tunables, snapshots;
		size_t lost_rows, holder_rows, leak_checks, observations;
	} written;
	VEC(struct module) written_modules;
	VEC(uint32_t) changed_processes, changed_threads,
		changed_frames; /* the owner lists here the entries that it alters */
	struct catalog_deltas last;
};

void catalog_writer_init(struct catalog_writer *writer, const struct catalog *catalog, struct trace_writer *trace);

/* For adding to a trace that holds the catalog as it is now. The next write gives every frame's symbols anew. */
void catalog_writer_resume(struct catalog_writer *writer);

/* Frames below `named_frames` have their final symbols. */
void catalog_writer_write(struct catalog_writer *writer, size_t named_frames, uint64_t elapsed_ms);

void catalog_writer_destroy(struct catalog_writer *writer);
