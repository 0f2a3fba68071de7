/* The modules that stacks pass through. Id 0 stands for code in none. */
#pragma once
#include "preload/ring_writer.h"

/* Arrays of their own, since the unwinder reads them for every new frame. See stack_hash_extend(). */
extern HIDDEN uint64_t module_key_offsets[MAX_MODULES];
extern HIDDEN _Atomic uint32_t module_sessions[MAX_MODULES]; /* the recording in which it was last announced */

/* Registers the module on first sight. Keeps errno. */
shim_module_id modules_id_at(uintptr_t address);

struct link_map;
shim_module_id modules_id_of(const struct link_map *map);

/* Describes the module to the recorder, and may give it time to open the file and to patch its allocator. Keeps errno.
 */
void modules_announce(shim_module_id id, struct ring_writer *writer, bool may_wait);

/* The loader is freeing this block. If it is a module's link map, the module is gone, and so is all we know of it. */
void modules_note_loader_free(const void *block);
