/*
 * Reads the calling thread's Python frames out of CPython's own structures. Nothing is installed in the interpreter,
 * and nothing needs the GIL: a thread's frames change only while it runs Python code itself.
 */
#pragma once
#include "preload/elf_image.h"
#include "preload/unwind/stack.h"

struct python_frame {
	uint64_t identity; /* of its code object and the position in that */
	uintptr_t address;
	uintptr_t anchor; /* an address in the native frame that runs it; 0 if unknown */
};

enum { PYTHON_PAGE_SLOTS = 512, PYTHON_NAME_SLOTS = 4096 };

struct python_thread {
	uint32_t count;
	struct python_frame frames[LIMIT_STACK_FRAMES + 1]; /* innermost first */
	uint64_t readable_pages[PYTHON_PAGE_SLOTS];
	struct {
		uint64_t identity, word;
	} named[PYTHON_NAME_SLOTS]; /* the frames whose names this ring has carried */
	char record[sizeof(struct named_frame_record) + 2 * NAMED_FRAME_TEXT_BYTES] __attribute__((aligned(8)));
};

struct python_interpreter {
	_Atomic shim_module_id module; /* 0 unless its frames can be read */
	shim_module_id unknown_module; /* an interpreter whose frames cannot */
	bool is_whole_module;          /* as against being linked into a program or a library */
	bool needs_anchors;
};

extern HIDDEN struct python_interpreter python;

/* Takes the module as the interpreter if it is one, and is the first. */
void python_notice_module(const struct elf_image *image, shim_module_id id);

/* Fills thread->frames, and returns a hash of them. */
uint64_t python_list_frames(struct python_thread *thread);

/* Ties the listed frames that lack an anchor, as in a very deep stack, to known[1] to known[depth]. */
void python_find_anchors(struct python_thread *thread, const struct known_frame *known, uint32_t depth);

/* For python.needs_anchors: whether this native frame of the interpreter runs a Python frame. */
bool python_is_evaluating(const struct known_frame *frame);

/* The word that stands for a listed frame in a RECORD_STACK, having sent its name; 0 if it is to be left out. */
uint64_t python_name_frame(struct python_thread *thread, const struct python_frame *frame, struct ring_writer *writer);

/* Whether the interpreter has begun to free its threads' frames. Call it only while a thread is in its code. */
bool python_is_finalizing(void);

/* A free-threaded interpreter refuses to start with the PYTHONMALLOC that --unpool sets, so this takes that back. */
void python_keep_own_allocator(void);
