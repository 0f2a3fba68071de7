/*
 * Everything in a trace except costs: code, stacks, processes, threads and remarks. The recorder fills a catalog and
 * writes it as it grows; readers fill the same structure. An id is an index, and every stored id is valid.
 * Times are milliseconds since the recording began.
 */
#pragma once
#include "common/base/names.h"
#include "common/base/units.h"
#include "common/trace/ids.h"
#include "common/trace/leak_check.h"
#include "common/trace/observation.h"

enum module_detail {
	MODULE_NO_NAMES,     /* stripped, unreadable, or not looked at */
	MODULE_EXPORTS_ONLY, /* only its dynamic symbols */
	MODULE_FUNCTIONS,    /* a symbol table, but no lines */
	MODULE_LINES,
};

struct module {
	name_id path;
	name_id build_id; /* lower-case hex; 0 if it has none */
	enum module_detail detail;
};

/* Any field may be 0 for unknown. Functions are demangled, with templates and parameters in full. */
struct symbol {
	name_id function, file;
	uint32_t line;
};

/* One code address. Its symbols run from the innermost inlined function to the real one; there may be none. */
struct frame {
	uint64_t offset; /* an ELF virtual address inside the call instruction; in module 0, absolute or a key */
	uint32_t module; /* 0: no module, as for generated or interpreted code, or the marker of a cut stack */
	uint32_t first_symbol, symbol_count;
	uint32_t into_function; /* without symbols: bytes from the start of its function to `offset`; 0 if unknown */
};

/* A stack is named by its innermost node, the allocator's caller. Stack 0 is empty, and parent < id. */
struct stack_node {
	uint32_t parent, frame;
};

enum ending { ENDED_UNKNOWN, ENDED_EXIT, ENDED_SIGNAL, ENDED_EXEC, ENDED_DETACHED, ENDING_COUNT };

/* One program image: exec ends one and starts another with the same pid. */
struct process {
	uint32_t pid, parent_pid;
	name_id command;
	name_id allocator; /* the module that provides malloc; 0 if that is glibc */
	enum ending ending;
	uint32_t ending_code; /* exit status or signal number */
	uint64_t started_ms, ended_ms;
	uint64_t peak_rss_bytes; /* 0 if unknown */
};

struct thread {
	enum process_id process;
	uint32_t tid;
	name_id name;
};

struct mark {
	name_id name;
	enum process_id process;
	uint64_t time_ms;
};

enum note_level {
	NOTE_INFO,
	NOTE_WARNING,    /* for instance a child that cannot be traced */
	NOTE_INCOMPLETE, /* the figures miss something: readers exit with status 3 */
	NOTE_LEVEL_COUNT,
};

/* A sentence from the recorder or the reader that every report shows. */
struct note {
	enum note_level level;
	name_id text;
};

/*
 * A later entry for the same process and name replaces an earlier one, and source 0 withdraws it. NO_PROCESS holds for
 * the processes without an entry of that name. A value that is not a number follows the name after '='.
 */
struct tunable_setting {
	enum process_id process;
	name_id name, source;
	name_id warning; /* 0 if there is nothing to say */
	uint64_t value;
};

enum resident_part {
	PART_HEAP_LIVE,
	PART_HEAP_OVERHEAD,
	PART_HEAP_FREE,
	PART_MAPPED,
	PART_STACK,
	PART_FILE,
	PART_TRACER,
	PART_OTHER,
	PART_COUNT,
};

struct pinning_stack {
	enum stack_id stack;
	uint64_t pinned_bytes;
};

struct resident_library {
	name_id path;
	uint64_t resident_bytes;
};

enum resident_moment { MOMENT_PEAK, MOMENT_END, MOMENT_COUNT };

/* A later snapshot of the same process and moment replaces an earlier one. */
struct resident_snapshot {
	enum process_id process;
	enum resident_moment moment;
	uint64_t time_ms;
	uint64_t part_bytes[PART_COUNT]; /* they add up to the RSS */
	VEC(uint64_t) facts;             /* indexed by enum resident_fact; one that is absent counts as 0 */
	VEC(struct pinning_stack) pinning;
	VEC(struct resident_library) libraries;
};

struct catalog {
	name_id command;
	uint64_t started_unix_ms;
	uint64_t sample_bytes; /* 0: every allocation was recorded */
	uint64_t tick_ms;      /* the resolution of event times */
	bool windowed;         /* it began after the program did (attach, --delay): older blocks are unknown */
	uint64_t lost_events, missed_frees;

	struct names names;
	VEC(struct module) modules; /* entry 0 of these three is all zero */
	VEC(struct frame) frames;
	VEC(struct stack_node) stacks;
	VEC(struct symbol) symbols;
	VEC(struct process) processes;
	VEC(struct thread) threads;
	VEC(struct mark) marks;
	VEC(struct note) notes;
	VEC(name_id) suppressions; /* the texts that __lsan_default_suppressions() returned */
	VEC(struct tunable_setting) tunables;
	VEC(struct resident_snapshot) snapshots;
	struct leak_checks leaks;
	observation_list observations;
};

void catalog_init(struct catalog *catalog);
void catalog_destroy(struct catalog *catalog);

/* With the same ids. */
struct catalog catalog_copy(const struct catalog *catalog);

static inline const char *catalog_text(const struct catalog *catalog, name_id id)
{
	return names_text(&catalog->names, id);
}

static inline const struct frame *catalog_frame_of(const struct catalog *catalog, enum stack_id stack)
{
	return &catalog->frames.items[catalog->stacks.items[stack].frame];
}

/* Copies the symbols, replacing any that the frame had. */
void catalog_set_symbols(struct catalog *catalog, uint32_t frame, const struct symbol *symbols, size_t count);

/* Gives a frame the symbols of one in another catalog. */
void catalog_import_symbols(struct catalog *to, uint32_t frame, const struct catalog *from,
                            const struct frame *original);

static inline name_id catalog_import_name(struct catalog *to, const struct catalog *from, name_id name)
{
	return names_intern(&to->names, catalog_text(from, name));
}

/* Adds a note unless the same one is there. Returns whether it was new. */
bool catalog_note(struct catalog *catalog, enum note_level level, const char *format, ...) PRINTF_LIKE(3);

/* No event was lost, and no note says that something is missing. */
bool catalog_is_complete(const struct catalog *catalog);

void resident_snapshot_destroy(struct resident_snapshot *snapshot);

/* "exit 0", "signal KILL", "exec", "detached" or "unknown" */
struct short_text process_ending_text(const struct process *process);
