#include "recorder/drain/generated_code.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/base/sorted.h"
#include "recorder/drain/perf_map.h"
#include "recorder/drain/process_stream.h"

enum { MAX_MAP_BYTES = 512 << 20, MAX_LINE_BYTES = 4096, MIN_INTERVAL_MS = 500, INTERVAL_PER_COST = 100 };

/* Far above a compiled function's call sites. Entries that all cover every frame would cost the product of the two. */
enum { MAX_FRAMES_PER_ENTRY = 4096, MAX_NAMINGS_PER_FRAME = 64 };

/* A process in a container has its own /tmp, and a pid of its own there. */
static void locate(struct generated_code *code, pid_t pid)
{
	AUTO_FREE char *status = procfs_read(pid, "status", NULL);
	char *pids = (char *)procfs_field(status, "NSpid");

	code->inner_pid = pid;
	while (*pids >= '0' && *pids <= '9') {
		code->inner_pid = strtoull(pids, &pids, 10);
		pids += *pids == '\t';
	}
	code->user = strtoull(strchrnul(procfs_field(status, "Uid"), '\t'), NULL, 10); /* the effective one */
	code->started_unix_s = procfs_started_unix_s(pid);
	code->root_fd = procfs_open(pid, "root", O_PATH | O_DIRECTORY);
	code->is_located = true;
}

void generated_code_add(struct process_stream *stream, uint64_t address, uint32_t frame)
{
	struct generated_code *code = &stream->generated_code;

	if (!code->is_located)
		locate(code, stream->pid);
	vec_push(&code->unnamed, (struct unnamed_frame){ address, frame });
	code->has_new_frames = true;
}

static const char *why_unusable(const struct generated_code *code, const struct stat *file)
{
	if (file->st_uid != code->user && file->st_uid != 0)
		return "it belongs to another user";
	if ((uint64_t)file->st_mtime + 1 < code->started_unix_s)
		return "it is older than the process";
	return file->st_size > MAX_MAP_BYTES ? "it is larger than 512 MiB" : NULL;
}

/* A later entry replaces an earlier one, since a compiler uses addresses again. */
static void read_names(struct process_stream *stream, FILE *file, off_t size, struct symbol *symbols)
{
	const struct generated_code *code = &stream->generated_code;
	struct names *names = &stream->recording->catalog.names;
	size_t namings = code->unnamed.count * MAX_NAMINGS_PER_FRAME + MAX_FRAMES_PER_ENTRY;
	char line[MAX_LINE_BYTES];
	bool starts_line = true;
	size_t lines = size; /* since it may be growing */

	while (namings > 0 && lines-- > 0 && fgets(line, sizeof(line), file)) {
		bool ends_line = strchr(line, '\n'), is_whole = ends_line || !feof(file);
		struct perf_map_entry entry;

		if (starts_line && is_whole && perf_map_parse(line, &entry)) {
			size_t first = entry.code.start ? vec_count_up_to(&code->unnamed, entry.code.start - 1) : 0;
			size_t end = vec_count_up_to(&code->unnamed, entry.code.end - 1);

			end = MIN(end, first + MIN(namings, (size_t)MAX_FRAMES_PER_ENTRY));
			namings -= end - first;
			for (size_t i = first; i < end; i++)
				symbols[i] = i > first ? symbols[first]
				                       : (struct symbol){ names_intern(names, entry.function),
					                                  names_intern(names, entry.file), entry.line };
		}
		starts_line = ends_line;
	}
}

static void name_from(struct process_stream *stream, FILE *file, off_t size)
{
	struct generated_code *code = &stream->generated_code;
	AUTO_FREE struct symbol *symbols = xcalloc(code->unnamed.count, sizeof(*symbols));
	size_t kept = 0;

	vec_sort(&code->unnamed, by_leading_number);
	read_names(stream, file, size, symbols);
	for (size_t i = 0; i < code->unnamed.count; i++) {
		struct unnamed_frame frame = code->unnamed.items[i];

		if (symbols[i].function) {
			catalog_set_symbols(&stream->recording->catalog, frame.frame, &symbols[i], 1);
			vec_push(&stream->recording->catalog_writer.changed_frames, frame.frame);
		} else {
			code->unnamed.items[kept++] = frame;
		}
	}
	code->unnamed.count = kept;
}

void generated_code_name(struct process_stream *stream, bool is_last)
{
	struct generated_code *code = &stream->generated_code;
	uint64_t now_ms = stream->recording->now_ms;
	struct stat status;

	if (code->unnamed.count == 0 || code->root_fd < 0 || (!is_last && now_ms < code->next_read_ms))
		return;
	uint64_t started_ns = monotonic_ns();
	AUTO_FREE char *path = xasprintf("/tmp/perf-%" PRIu64 ".map", code->inner_pid);
	AUTO_CLOSE int fd = open_regular_file(code->root_fd, path);

	code->next_read_ms = now_ms + MIN_INTERVAL_MS;
	if (fd < 0 || fstat(fd, &status) != 0)
		return;
	const char *problem = why_unusable(code, &status);
	uint64_t version = hash_word(hash_word(status.st_size, status.st_mtim.tv_nsec), status.st_mtime);
	FILE *file = problem || (version == code->read_version && !code->has_new_frames) ? NULL : fdopen(fd, "r");

	if (problem && is_last)
		recording_note(stream->recording, NOTE_WARNING, "Generated code has no names from %s: %s.", path,
		               problem);
	if (!file)
		return;
	fd = -1; /* NOLINT(clang-analyzer-deadcode.DeadStores): the stream has it now, so AUTO_CLOSE must not */
	name_from(stream, file, status.st_size);
	fclose(file);
	code->read_version = version;
	code->has_new_frames = false;
	code->next_read_ms += (monotonic_ns() - started_ns) * INTERVAL_PER_COST / 1000000;
}

void generated_code_carry(struct process_stream *stream)
{
	struct generated_code *code = &stream->generated_code;
	size_t kept = 0;

	vec_for(unnamed, &code->unnamed) {
		unnamed->frame = idmap_get(&stream->recording->stacks.frame_of_key,
		                           unnamed->address + stream->no_module.key_offset);
		if (unnamed->frame)
			code->unnamed.items[kept++] = *unnamed;
	}
	code->unnamed.count = kept;
	code->next_read_ms = 0;
}

void generated_code_destroy(struct generated_code *code)
{
	if (code->is_located)
		close_if_open(&code->root_fd);
	vec_free(&code->unnamed);
}
