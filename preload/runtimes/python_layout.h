/* Where each version of CPython keeps a thread's frames, as compiled from its headers for 64-bit CPUs. */
#pragma once
#include "preload/elf_image.h"

/* How a Python frame is tied to the native frame that runs it. */
enum python_anchor {
	ANCHOR_NONE,        /* each has a native frame, which only its code address gives away */
	ANCHOR_OWN_CFRAME,  /* each has a record on the C stack */
	ANCHOR_CFRAME,      /* each group has one, and the group's oldest frame is marked */
	ANCHOR_ENTRY_FRAME, /* below each group is a dummy frame that lies on the C stack */
};

/* All but the first four are offsets in bytes. 0 stands for a member that the version lacks, unless said otherwise. */
struct python_layout {
	uint8_t minor;
	bool is_free_threaded;
	uint8_t anchor;
	uint8_t position_unit; /* the bytes that one step of an index stands for; 0 if a position is a pointer */
	struct {
		uint8_t frame, cframe; /* without the first, the top frame is in the cframe */
	} state;
	struct {
		uint8_t frame, previous;
	} cframe;
	struct {
		uint8_t previous, code, position, mark, bytecode_index; /* `code` may be 0 */
	} frame;
	struct {
		uint8_t file, name, bytecode, thread_bytecodes;
	} code;
	struct {
		uint8_t ascii_text, other_text, kind_shift;
	} string;
};

/* The bytes that every object starts with. The last word of them is its type. */
static inline size_t python_header_bytes(const struct python_layout *layout)
{
	return layout->is_free_threaded ? 32 : 16;
}

/* NULL if the version is unknown. */
const struct python_layout *python_layout_of(const struct elf_image *interpreter);

bool python_is_free_threaded(const struct elf_image *interpreter);
