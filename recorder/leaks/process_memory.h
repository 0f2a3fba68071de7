/* Reads the memory of a process that stands still. */
#pragma once
#include <sys/types.h>

#include "recorder/address_range.h"

enum { MEMORY_WINDOW_BYTES = 256 << 10 };

struct process_memory {
	int fd, pagemap_fd;
	bool is_gone;         /* the process died or called exec, so what was read is void */
	uint64_t deadline_ns; /* reads after it give zeros, and set `is_late` */
	bool is_late;
	pid_t stopped_tid; /* a thread that the reader holds under ptrace, or 0 */
	bool needs_ptrace; /* it met a protected page without one, so what was read is void */
	uint64_t *window;  /* MEMORY_WINDOW_BYTES */
};

/* Sets errno on failure. Close it either way. */
bool process_memory_open(struct process_memory *memory, pid_t pid, uint64_t deadline_ns);
void process_memory_close(struct process_memory *memory);

bool process_memory_is_void(const struct process_memory *memory);

/* What cannot be read comes as zeros. */
void process_memory_read(struct process_memory *memory, uint64_t address, void *data, size_t size);

typedef void word_visitor(void *context, uint64_t address, const uint64_t *words, size_t count);

/* Gives the aligned words of the range, except in pages that were never written. The visitor must not read. */
void process_memory_scan(struct process_memory *memory, struct address_range range, word_visitor *visit, void *context);
