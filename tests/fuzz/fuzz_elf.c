/* Any bytes, read as an ELF file and as the memory of another process. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/protocol/elf_object.h"
#include "recorder/allocators/entry_points.h"

struct input {
	const uint8_t *data;
	size_t size;
};

static bool read_input(void *source, uint64_t position, void *out, size_t size)
{
	const struct input *input = source;

	if (position > input->size || size > input->size - position)
		return false;
	memcpy(out, input->data + position, size);
	return true;
}

static void walk(const struct elf_object *elf)
{
	elf_object_find_symbol(elf, "malloc");
	elf_object_symbol_count(elf);
	elf_object_table(elf, DT_RELA);
	elf_object_build_id(elf, &(uint64_t){ 0 });
}

static void look_for_allocator(const uint8_t *data, size_t size)
{
	struct linked_allocator allocator;
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (write(fd, data, size) == (ssize_t)size) {
		linked_allocator_find(&allocator, fd, true);
		linked_allocator_destroy(&allocator);
		allocator_family_by_messages(fd);
	}
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	look_for_allocator(data, size);
	for (int is_file = 0; is_file < 2; is_file++) {
		struct elf_object whole = { read_input, &(struct input){ data, size }, .is_file = is_file },
				  bare = whole;

		if (elf_object_open(&whole, 0) == ELF_HEADER_OK)
			walk(&whole);
		/* With no header to get right, short inputs reach the tables. */
		bare.segment_count = 2;
		elf_object_scan(&bare);
		walk(&bare);
	}
	return 0;
}
