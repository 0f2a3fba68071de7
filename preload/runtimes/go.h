/* C code that Go calls runs on another stack than its callers, which are found by their frame pointers. */
#pragma once
#include "preload/elf_image.h"
#include "preload/unwind/stack.h"

enum { GO_PAGE_SLOTS = 1024 };

struct go_thread {
	uint64_t callers[LIMIT_STACK_FRAMES]; /* return addresses, innermost first */
	uint64_t readable_pages[GO_PAGE_SLOTS];
};

/* The module that holds Go's runtime, or 0. */
extern HIDDEN _Atomic shim_module_id go_module;

void go_notice_module(const struct elf_image *image, shim_module_id id);

/* For code without unwind tables: whether a native walk must end there, and leave the rest to go_list_callers(). */
bool go_hides_callers(uintptr_t address);

/* Lists the callers of `outermost`, a frame in that module. Returns how many there are. */
uint32_t go_list_callers(struct go_thread *thread, const struct known_frame *outermost);
