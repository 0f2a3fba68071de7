/*
 * What the symbolizer and its helper say to each other.
 *
 * The helper's arguments are enum helper_argument. Its stdin is a packet socket that brings a module's number
 * (uint32_t) with one or two descriptors: the file, and the root folder of the process. Its stdout is a stream socket
 * for messages in both directions. A message is its length (uint32_t), its kind and its fields, as common/base/bytes.h
 * writes them; texts end with a NUL.
 */
#pragma once
#include <sys/stat.h>

#include "symbols/dwarf/encoding.h"

enum helper_argument { ARGUMENT_SYSROOT = 1, ARGUMENT_DEBUG_PATHS, ARGUMENT_EXTRA_PATHS, ARGUMENT_COUNT };

enum message_kind {
	/* To the helper */
	MESSAGE_MODULE, /* module, flags, identity, path, build-id, then (offset, size, name) for each export */
	MESSAGE_LOOKUP, /* module, then offsets */
	/* From the helper */
	MESSAGE_NAME,   /* text; names are numbered from 1 as they come */
	MESSAGE_NOTE,   /* text */
	MESSAGE_TWIN,   /* a function, and another that the linker folded into it */
	MESSAGE_ANSWER, /* detail, then for each offset a count and as many (function, file, line), or 0 and its
	                   distance into its function */
};

enum module_flag {
	MODULE_FLAG_TRUST_PATH = 1, /* it has no build-id, and the file at its path will do */
	MODULE_FLAG_SKIP_DWARF = 2,
	MODULE_FLAG_DEBUGINFOD = 4,
};

enum { HELPER_EXIT_NO_MEMORY = 3 };

/* Returns what wire_end() needs, once the fields are appended. */
size_t wire_begin(buffer *out, enum message_kind kind);
void wire_end(buffer *out, size_t begun);

/* cursor_string() reads it. */
void wire_put_text(buffer *out, const char *text);

/* Steps over one message, if all of it is there. */
bool wire_next(struct cursor *in, struct cursor *message);

/* Removes what was read: `rest` is a cursor over the end of the buffer. */
void wire_keep_rest(buffer *bytes, const struct cursor *rest);

/* Appends what recv() gives, and returns its result. */
ssize_t wire_receive(int socket, buffer *bytes, int flags);

/* A number, never 0, that changes when the file is replaced or rewritten. */
uint64_t file_identity(const struct stat *status);
