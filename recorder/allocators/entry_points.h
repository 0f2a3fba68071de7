/* Finds an allocator that is linked into a program or a library, by the names in its file. */
#pragma once
#include "common/base/memory.h"
#include "common/protocol/linked_allocator.h"
#include "recorder/address_range.h"

enum allocator_family {
	FAMILY_NONE,
	FAMILY_OWN,
	FAMILY_GLIBC,
	FAMILY_JEMALLOC,
	FAMILY_MIMALLOC,
	FAMILY_TCMALLOC,
	FAMILY_BOEHM
};

struct entry_point {
	struct address_range code; /* first, as the key of a sorted list */
	enum call_shape shape;
	unsigned argument_count;
	uint64_t usable_size; /* as in struct patched_function */
	char name[48];
};

/* Addresses are the file's own. */
struct linked_allocator {
	enum allocator_family family;
	VEC(struct entry_point) entries;                     /* one for each address */
	VEC(struct address_range) mapping_code;              /* its functions that ask the kernel for memory */
	uint64_t header;                                     /* of the ELF file, as it is loaded */
	uint64_t list_survivors, get_callback, set_callback; /* as in struct patch_area */
	char inlined_into[64];                               /* a function that has a copy of its fast path, or "" */
	bool is_stripped;
	bool is_python; /* CPython has a mimalloc for its own use, which is mostly inlined */
};

/* "jemalloc" */
const char *allocator_family_name(enum allocator_family family);

/* A file that is no ELF file has none. */
void linked_allocator_find(struct linked_allocator *allocator, int fd, bool is_executable);
void linked_allocator_destroy(struct linked_allocator *allocator);

/* For a stripped file: the allocator whose messages it holds. This reads all its constants. */
enum allocator_family allocator_family_by_messages(int fd);
