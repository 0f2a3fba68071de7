/* An ELF object, read from the target's memory: its file may be replaced, deleted or out of our reach. */
#pragma once
#include "recorder/inject/target.h"

struct span {
	uint64_t start, end;
};

typedef VEC(struct span) spans;

static inline bool span_holds(struct span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

enum image_role { IMAGE_OTHER, IMAGE_LIBC, IMAGE_LOADER, IMAGE_ALLOCATOR, IMAGE_PROGRAM_WITH_ALLOCATOR };

/* A row of the table in .eh_frame_hdr. Both are offsets from that section's start. */
struct function_row {
	int32_t start, description;
};

struct image {
	struct span code; /* first, as the key of a sorted list */
	const struct target *target;
	enum image_role role;
	bool is_program;
	uint64_t bias, dynamic;
	uint64_t symbols, strings, gnu_hash, sysv_hash;
	uint64_t frame_header, function_rows; /* 0 without unwind tables */
	uint32_t function_count;
};

/* Reads the object whose ELF header is at `header`. */
bool image_read(struct image *image, const struct target *target, uint64_t header);

/* Where an exported symbol lies, or zeroes. For a thread-local one, the offset in the object's block plus the bias. */
struct span image_symbol(const struct image *image, const char *name);

/* The address of the first such bytes in the object's code, or 0. */
uint64_t image_find_code(const struct image *image, const char *bytes, size_t size);
