/* libxtrack_attach.so, laid out and relocated here as the target's loader would do it there. */
#pragma once
#include <libelf.h>

#include "common/protocol/attach_setup.h"
#include "recorder/attach/target_map.h"

struct shim_file {
	char *path;
	Elf *elf;
	uint64_t entry;
	/* Offsets in its memory: code comes first, then data. Whatever follows `filled_bytes` is zero. */
	uint64_t code_bytes, filled_bytes, size;
	/* These point into `bytes`, and hold the target's addresses once it is relocated. */
	uint8_t *bytes;
	struct attach_setup *setup;
	struct hook_dispatch *dispatches;
	size_t dispatch_count;
};

/* Opens the one that lies beside the preloaded shim. Close it either way. */
bool shim_file_open(struct shim_file *shim, const char *preloaded_path, struct xt_error *err);
void shim_file_close(struct shim_file *shim);

/* Fills `bytes` afresh, to run at `address` with the target's own libc. */
bool shim_file_relocate(struct shim_file *shim, uint64_t address, const struct target_map *map, struct xt_error *err);
