/*
 * Decompresses a section only as far as it is needed. All of libc's debug information takes longer to inflate than
 * many programs run, and the frames that most traces have lie in its first part.
 */
#pragma once
#include "common/bytes.h"

enum { COMPRESSION_ZLIB = 1, COMPRESSION_ZSTD = 2 }; /* as in Elf64_Chdr */

struct inflater;

/* Borrows the input. Gives NULL for an unknown method, or a size that so little input cannot yield. */
struct inflater *inflater_create(unsigned method, struct cursor input, size_t size);

/* Room for all of the output, zero until it is filled. */
const uint8_t *inflater_output(const struct inflater *inflater);

/* Returns how much is filled: at least `wanted`, unless the input is damaged. */
size_t inflater_advance(struct inflater *inflater, size_t wanted);

/* Accepts NULL. */
void inflater_destroy(struct inflater *inflater);

/* Appends the contents of a whole .xz stream. */
bool inflate_xz(struct cursor input, buffer *out);
