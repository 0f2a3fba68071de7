/* The bytes of a file, or of a pipe, for reading. */
#pragma once
#include "common/error.h"

struct mapped_file {
	const uint8_t *data;
	size_t size;
	bool is_mapping;
};

/* The message names the file and the cause. Close it either way. */
bool mapped_file_open(struct mapped_file *file, const char *path, struct xt_error *err);
void mapped_file_close(struct mapped_file *file);
