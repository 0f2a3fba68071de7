/* Walks a stack afresh with all registers, for the few that pass through a signal frame or another unusual one. */
#pragma once
#include "preload/unwind/stack.h"

static inline bool is_code_address(uint64_t ip)
{
	enum { LOWEST = 4096 };

	return ip - LOWEST < FRAME_ADDRESS_MASK - LOWEST;
}

/* What the prologue of the function at this return address plainly takes from the stack for its locals; 0 in doubt. */
uint64_t unwind_prologue_bytes(uint64_t ip);

struct frame_list unwind_complex(struct stack_memory *memory, struct caller caller);
