/* The modules that stacks pass through. Id 0 stands for code in none. */
#pragma once
#include "preload/ring_writer.h"

#pragma GCC visibility push(hidden)

/* Apart from the rest of a module, since the unwinder reads them for every new frame. */
extern uint64_t module_key_offsets[MAX_MODULES];
extern _Atomic uint32_t module_sessions[MAX_MODULES]; /* the recording in which it was last announced */

/* Registers the module on first sight. Keeps errno. */
uint16_t modules_id_at(uintptr_t address);

/* Describes the module to the recorder, and gives it time to open the file. Keeps errno. */
void modules_announce(uint16_t id, struct ring_writer *writer);

/* The loader is freeing this block. If it is a module's link map, the module is gone, and so is all we know of it. */
void modules_note_loader_free(const void *block);

#pragma GCC visibility pop
