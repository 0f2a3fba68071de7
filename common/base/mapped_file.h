/* The bytes of a file, or of a pipe, for reading. */
#pragma once
#include "common/base/bytes.h"
#include "common/base/error.h"

struct mapped_file {
	const uint8_t *data;
	size_t size;
	bool is_mapping;
	int fd; /* open if it is a mapping */
};

/* The message names the file and the cause. Close it either way. */
bool mapped_file_open(struct mapped_file *file, const char *path, struct xt_error *err);
void mapped_file_close(struct mapped_file *file);

/*
 * The bytes at `offset`, or NULL if the file is shorter. Unlike `data`, this neither piles a long file up in resident
 * memory nor faults if the file has shrunk. The result may point into `scratch`.
 */
const uint8_t *mapped_file_read(const struct mapped_file *file, uint64_t offset, size_t size, buffer *scratch);
