/*
 * Stacks of a process that runs Python or Go: the native frames but for the interpreter's, with the runtime's own
 * frames in their places. The native frames that stay are the stack's *outline*. A hash of that and one of the
 * runtime's frames find a stack that was sent before, so the two are merged only for a new one.
 */
#pragma once
#include <link.h>

#include "preload/unwind/stack.h"

/* A module has appeared on a stack for the first time. The lock is held. */
void mixed_stack_notice_module(const struct link_map *map, shim_module_id id);
void mixed_stack_forget_module(shim_module_id id);

/* Tells the recorder if the module is an interpreter whose frames cannot be read. */
void mixed_stack_describe_module(shim_module_id id, struct ring_writer *writer);

/* Whether this recording needs mixed_stack_capture(). Once true, it stays so. */
bool mixed_stack_is_needed(void);

/* As stack_capture(). */
uint64_t mixed_stack_capture(struct stack_memory *memory, struct ring_writer *writer, struct caller caller);
