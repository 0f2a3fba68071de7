/*
 * Names the frames of a catalog. The work happens in a helper process, lib/xtrack/xtrack_symbols, so that no file,
 * however odd, can crash or stall the caller, and so that the caller need not load libdw. The helper is started on
 * first need by a thread of the symbolizer's own, which makes it invisible to waitpid(-1, ..., __WNOTHREAD).
 * One thread calls these functions. symbolizer_finish() and symbolizer_destroy() block, and symbolizer_give_file()
 * waits a moment when the helper has a dozen descriptors yet to take.
 */
#pragma once
#include "common/trace/catalog.h"

struct symbol_search {
	const char *sysroot;                   /* NULL: none */
	const char *debug_paths, *extra_paths; /* folders separated by ':'; NULL: none */
	bool debuginfod;                       /* ask the servers in DEBUGINFOD_URLS */
	bool needs_build_id;                   /* files may have changed since, so a path alone proves nothing */
	unsigned patience_ms;                  /* a helper that is silent for this long has stalled; 0: the default */
};

struct symbolizer;

/* Borrows both. */
struct symbolizer *symbolizer_create(struct catalog *catalog, const struct symbol_search *search);

/*
 * Hands over an open descriptor for a module's file, and one (or -1) for the root folder of the process that loaded
 * it, where separate debug files are also sought. The symbolizer closes both soon, and keeps the contents reachable
 * even if the file is deleted. A module that has no descriptor is sought by path and build-id.
 */
void symbolizer_give_file(struct symbolizer *symbolizer, uint32_t module, int fd, int root_fd);

/* A function known from the memory of a module whose file is gone. Give them before the module's frames. */
void symbolizer_give_export(struct symbolizer *symbolizer, uint32_t module, uint64_t offset, uint64_t size,
                            const char *mangled_name);

/*
 * Asks for the frames that were added since the last call, and stores the answers that have come, with their
 * modules' `detail`. An answer never replaces symbols with poorer ones. Returns n: frames below n are final.
 */
size_t symbolizer_poll(struct symbolizer *symbolizer);

/* Polls until every frame is final. A module on which the helper dies or stalls gets a NOTE_WARNING. */
void symbolizer_finish(struct symbolizer *symbolizer);

/* After symbolizer_finish(), the catalog was replaced by one with the same modules. Its frames so far are final. */
void symbolizer_restart(struct symbolizer *symbolizer);

/* Ends the helper and reaps it. Accepts NULL. */
void symbolizer_destroy(struct symbolizer *symbolizer);
