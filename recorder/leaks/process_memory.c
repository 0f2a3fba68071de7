#include "recorder/leaks/process_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/base/units.h"
#include "recorder/pagemap.h"

#define PAGEMAP_PRESENT_OR_SWAPPED (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)

enum { PAGEMAP_BATCH = 4096, SMALL_RANGE_BYTES = 32 << 10 };

bool process_memory_open(struct process_memory *memory, pid_t pid, uint64_t deadline_ns)
{
	*memory = (struct process_memory){ .pagemap_fd = procfs_open(pid, "pagemap", O_RDONLY),
		                           .deadline_ns = deadline_ns,
		                           .window = xreallocarray(NULL, MEMORY_WINDOW_BYTES, 1) };
	memory->fd = procfs_open(pid, "mem", O_RDONLY);
	return memory->fd >= 0;
}

void process_memory_close(struct process_memory *memory)
{
	close_if_open(&memory->fd);
	close_if_open(&memory->pagemap_fd);
	free(memory->window);
}

bool process_memory_is_void(const struct process_memory *memory)
{
	return memory->is_late || memory->is_gone || memory->needs_ptrace;
}

static bool is_over(struct process_memory *memory)
{
	memory->is_late |= monotonic_ns() > memory->deadline_ns;
	return process_memory_is_void(memory);
}

/* Under the kernel's proc_mem.force_override, only ptrace may reach a page that the program has protected. */
static void read_in_refused_page(struct process_memory *memory, uint64_t address, char *data, size_t size)
{
	memset(data, 0, size);
	if (process_memory_is_void(memory) || !pagemap_has(memory->pagemap_fd, address, PAGEMAP_PRESENT_OR_SWAPPED))
		return;
	memory->needs_ptrace = !memory->stopped_tid;
	for (size_t done = 0; memory->stopped_tid && done < size; done += sizeof(long)) {
		errno = 0;

		long word = ptrace(PTRACE_PEEKDATA, memory->stopped_tid, address + done, NULL);

		if (errno != 0)
			return;
		memcpy(data + done, &word, MIN(sizeof(word), size - done));
	}
}

void process_memory_read(struct process_memory *memory, uint64_t address, void *data, size_t size)
{
	size_t page = getpagesize();

	for (char *next = data, *end = next + size; next < end;) {
		ssize_t count = is_over(memory) ? -1 : pread(memory->fd, next, end - next, (off_t)address);

		memory->is_gone |= count == 0;
		if (count <= 0) {
			count = (ssize_t)MIN((size_t)(end - next), page - address % page);
			read_in_refused_page(memory, address, next, count);
		}
		next += count;
		address += count;
	}
}

static void scan_all(struct process_memory *memory, uint64_t start, uint64_t end, word_visitor *visit, void *context)
{
	for (size_t bytes; start < end && !is_over(memory); start += bytes) {
		bytes = MIN(end - start, (uint64_t)MEMORY_WINDOW_BYTES);
		process_memory_read(memory, start, memory->window, bytes);
		visit(context, start, memory->window, bytes / sizeof(uint64_t));
	}
}

void process_memory_scan(struct process_memory *memory, struct address_range range, word_visitor *visit, void *context)
{
	uint64_t page = getpagesize(), entries[PAGEMAP_BATCH];
	uint64_t start = (range.start + sizeof(uint64_t) - 1) & -sizeof(uint64_t), end = range.end & -sizeof(uint64_t);

	/* `start` is where the present run of written pages begins. */
	for (uint64_t at = start - start % page; at < end && end - start > SMALL_RANGE_BYTES && !is_over(memory);) {
		size_t wanted = MIN((end - at + page - 1) / page, (uint64_t)PAGEMAP_BATCH);
		size_t count = pagemap_read(memory->pagemap_fd, at, entries, wanted);

		if (count == 0)
			break;
		for (size_t i = 0; i < count; i++, at += page) {
			if (entries[i] & PAGEMAP_PRESENT_OR_SWAPPED)
				continue;
			if (start < at)
				scan_all(memory, start, at, visit, context);
			start = MIN(at + page, end);
		}
	}
	scan_all(memory, start, end, visit, context);
}
