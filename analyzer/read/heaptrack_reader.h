/*
 * Reads heaptrack's own files: formats 1 to 3, plain, gzip or zstd. They give one process with one thread, both with
 * the id 0. They hold no load addresses, so a frame's offset is its absolute address, whatever its module.
 */
#pragma once
#include "analyzer/read/profile.h"

/* After a '#', marks a file that was exported from an incomplete trace. */
#define HEAPTRACK_INCOMPLETE_COMMENT " xtrack: incomplete"

/* Whether the bytes begin as a heaptrack file does, raw ones included. */
bool heaptrack_recognise(const uint8_t *data, size_t size);

/* As profile_load_bytes(), into a profile whose catalog is initialised and empty. */
bool heaptrack_read(struct profile *profile, const char *path, const uint8_t *data, size_t size,
                    const struct load_request *request, struct xt_error *err);
