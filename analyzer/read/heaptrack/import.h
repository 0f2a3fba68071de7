/* The state of reading one heaptrack file, shared by the parts of the reader. */
#pragma once
#include "analyzer/read/heaptrack/fields.h"
#include "analyzer/read/replay.h"

enum verdict {
	LINE_ACCEPTED,
	LINE_DAMAGED, /* what came before it stands */
	LINE_REFUSED, /* the file is not read; `err` says why */
};

struct imported_string {
	name_id text;
	name_id function; /* 0 until it is used as one */

	/* Of a function, in releases that name it under its caller */
	name_id last_part; /* 0 unless it has a scope and no linkage name */
	bool lacks_last_part;
	uint64_t hash, scope_hash;
};

/* Live blocks of one class that --from and --to leave out. */
struct blocks_outside {
	uint64_t before, after;
};

struct import {
	struct profile *profile;
	const char *path;
	struct xt_error *err;
	uint64_t release, format, line_number;
	uint64_t entries, timeline_entries,
		max_entries; /* what the tables hold, and may hold for a file of this size */

	VEC(struct imported_string) strings;
	struct idmap module_of_path;
	VEC(uint16_t) depths; /* beside the catalog's stacks */
	bool has_command, lists_vdso;

	struct selection selection;
	struct replay replay;
	bool filter_resolved;
	uint64_t last_allocated_class;
	uint64_t now_ms, page_bytes, rss_interval_ms;

	uint64_t last_allocation_line, last_time_line, closing_line;
	uint64_t unknown_lines, first_unknown_line;

	bool has_window;
	uint64_t from_tick, to_tick, ambiguous_frees;
	VEC(struct blocks_outside) outside; /* per class; empty without a window */
};

/* Gives the verdict LINE_REFUSED, with a message that begins with the file's name. */
#define import_refuse(import, format, ...)                                                                             \
	(error_set((import)->err, "%s: " format, (import)->path, ##__VA_ARGS__), LINE_REFUSED)

/* Each of these reads one type of line, from after its first character up to its newline. */

/* definitions.c */
enum verdict import_version(struct import *import, struct fields *fields);
enum verdict import_command(struct import *import, struct fields *fields);
enum verdict import_system(struct import *import, struct fields *fields);
enum verdict import_attached(struct import *import, struct fields *fields);
enum verdict import_suppression(struct import *import, struct fields *fields);
enum verdict import_string(struct import *import, struct fields *fields);
enum verdict import_location(struct import *import, struct fields *fields);
enum verdict import_stack(struct import *import, struct fields *fields);

/* events.c */
enum verdict import_class(struct import *import, struct fields *fields);
enum verdict import_events(struct import *import, struct fields *fields); /* and the events that follow it */
enum verdict import_time(struct import *import, struct fields *fields);
enum verdict import_rss(struct import *import, struct fields *fields);

/* Checks the filter against the command, once. */
bool import_resolve_filter(struct import *import);

/* Counts table entries against the allowance of the file. */
enum verdict import_charge(struct import *import, uint64_t entries);
