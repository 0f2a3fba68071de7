#include "analyzer/read/heaptrack_reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "analyzer/read/heaptrack/import.h"
#include "analyzer/read/heaptrack/read_ahead.h"
#include "common/protocol/affix.h"
#include "common/protocol/limits.h"

#define CLOSING_COMMENT " ips: "

enum {
	FIRST_LINE_BYTES = 64,
	BLOCK_BYTES = 256 << 10,
	/* Real files hold less than one table entry in four compressed bytes. */
	BASE_ENTRIES = 1 << 20,
	ENTRIES_PER_FILE_BYTE = 4,
};

bool heaptrack_recognise(const uint8_t *data, size_t size)
{
	struct lines lines;
	struct line_block block;
	bool recognised = false;

	lines_open(&lines, data, size, FIRST_LINE_BYTES);
	if (lines_next(&lines, &block) && block.begin[0] != '\n') {
		struct fields release = { .next = block.begin + 1 };
		bool is_format_0 = tolower((uint8_t)block.begin[0]) == 'x' && block.begin[1] == ' ';

		fields_number(&release, UINT32_MAX);
		recognised = is_format_0 || (block.begin[0] == 'v' && !release.failed);
	}
	lines_close(&lines);
	return recognised;
}

static enum verdict refuse_raw_file(struct import *import, struct fields *fields UNUSED)
{
	return import_refuse(
		import, "a raw heaptrack recording, which has no names yet; on the machine that recorded it, "
			"run `heaptrack --interpret` on it (up to heaptrack 1.5, pipe it through heaptrack_interpret)");
}

static enum verdict refuse_format_0(struct import *import)
{
	return import_refuse(import, "heaptrack's format 0, from before its release 1.0, is not supported; "
	                             "open it with heaptrack_print, or record the program again");
}

static enum verdict read_comment(struct import *import, struct fields *fields)
{
	if (starts_with(fields->next, CLOSING_COMMENT))
		import->closing_line = import->line_number;
	if (starts_with(fields->next, HEAPTRACK_INCOMPLETE_COMMENT "\n"))
		catalog_note(
			&import->profile->catalog, NOTE_INCOMPLETE,
			"The file was exported from an incomplete trace. Its closing comments say what is missing.");
	fields->next = rawmemchr(fields->next, '\n');
	return LINE_ACCEPTED;
}

static enum verdict skip_unknown_line(struct import *import, struct fields *fields)
{
	if (import->unknown_lines++ == 0)
		import->first_unknown_line = import->line_number;
	fields->next = rawmemchr(fields->next, '\n');
	return LINE_ACCEPTED;
}

static enum verdict (*const line_readers[UINT8_MAX + 1])(struct import *, struct fields *) = {
	['v'] = import_version,     ['X'] = import_command, ['I'] = import_system,   ['A'] = import_attached,
	['S'] = import_suppression, ['s'] = import_string,  ['i'] = import_location, ['t'] = import_stack,
	['a'] = import_class,       ['+'] = import_events,  ['-'] = import_events,   ['c'] = import_time,
	['R'] = import_rss,         ['#'] = read_comment,   ['x'] = refuse_raw_file, ['m'] = refuse_raw_file,
};

static enum verdict read_line(struct import *import, struct fields *fields)
{
	uint8_t type = *fields->next;

	if (unlikely(type == '\n'))
		return LINE_ACCEPTED;
	fields->next++;
	if (unlikely(import->format == 0) && type != 'v' && line_readers[type] != refuse_raw_file)
		return refuse_format_0(import);
	if (likely(line_readers[type]))
		return line_readers[type](import, fields);
	return isalpha(type) ? skip_unknown_line(import, fields) : LINE_DAMAGED;
}

static enum verdict read_block(struct import *import, const struct line_block *block)
{
	enum verdict verdict = LINE_ACCEPTED;
	struct fields fields = { block->begin, block, false };

	for (; verdict == LINE_ACCEPTED && fields.next < block->end; fields.next++) {
		import->line_number++;
		verdict = read_line(import, &fields);
	}
	return verdict;
}

static enum verdict read_lines(struct import *import, struct lines *lines)
{
	const struct load_request *request = import->replay.request;
	enum verdict verdict = LINE_ACCEPTED;
	size_t size = lines->size;
	struct read_ahead ahead;
	struct line_block block;

	read_ahead_start(&ahead, lines);
	while (verdict == LINE_ACCEPTED && read_ahead_next(&ahead, &block)) {
		verdict = read_block(import, &block);
		if (request->progress)
			request->progress(request->context, block.consumed, size);
	}
	read_ahead_stop(&ahead);
	/* Only the checksum at the end tells whether the lines before a damaged one can be trusted. */
	while (verdict == LINE_DAMAGED && lines_next(lines, &block))
		continue;
	return verdict;
}

/*
 * heaptrack closes a file with two comments. Other writers of its format need only end with a time, and are told from
 * it by not listing the modules that no stack uses, such as the vDSO.
 */
static bool seems_finished(const struct import *import)
{
	if (import->closing_line > import->last_allocation_line)
		return true;
	return !import->lists_vdso && import->last_time_line > import->last_allocation_line;
}

/* Notes what is wrong with the file, if anything. Fails if that leaves nothing to report. */
static bool note_fault(struct import *import, const struct lines *lines, enum verdict verdict)
{
	bool damaged = lines->state == LINES_DAMAGED || verdict == LINE_DAMAGED;
	const char *fault = damaged ? "damaged" : "cut short";
	uint64_t line = import->line_number + (verdict != LINE_DAMAGED);

	if (!damaged && lines->state != LINES_CUT && seems_finished(import))
		return true;
	if (import->last_allocation_line == 0)
		return failure(import->err, "%s: the file is %s at line %" PRIu64 ", before the first allocation",
		               import->path, fault, line);
	import->profile->unfinished = true;
	catalog_note(&import->profile->catalog, NOTE_INCOMPLETE,
	             "The file is %s at line %" PRIu64 ". Whatever happened after %s is missing, and blocks that were "
	             "live then count as leaked.",
	             fault, line, format_duration(import->now_ms).text);
	if (lines->state == LINES_DAMAGED)
		catalog_note(&import->profile->catalog, NOTE_INCOMPLETE,
		             "Decompression failed (%s), so earlier lines may be wrong too.", lines->damage);
	return true;
}

static void note_doubts(const struct import *import)
{
	struct catalog *catalog = &import->profile->catalog;

	if (import->closing_line == 0 && !import->profile->unfinished)
		catalog_note(catalog, NOTE_INFO,
		             "The file lacks heaptrack's closing comments, so its end cannot be checked.");
	if (import->unknown_lines > 0)
		catalog_note(catalog, NOTE_WARNING,
		             "Lines of unknown type were skipped: %" PRIu64 ", from line %" PRIu64 " on.",
		             import->unknown_lines, import->first_unknown_line);
	if (import->ambiguous_frees > 0)
		catalog_note(
			catalog, NOTE_WARNING,
			"Peak and leaked bytes are estimates under --from and --to: heaptrack does not record which "
			"block a free releases, so the newest of its stack and size was assumed (frees in doubt: %s).",
			format_count((int64_t)import->ambiguous_frees).text);
}

static void begin(struct import *import, const struct load_request *request)
{
	struct catalog *catalog = &import->profile->catalog;

	import->profile->from_heaptrack = true;
	vec_extend(&catalog->processes, 1);
	vec_extend(&catalog->threads, 1);
	vec_extend(&import->strings, 1);
	vec_extend(&import->depths, 1);
	import->rss_interval_ms = 1;
	import->selection.catalog = catalog;
	replay_init(&import->replay, LEDGER_HEAP, &import->selection, request);
}

static void finish(struct import *import)
{
	struct profile *profile = import->profile;
	struct process *process = &profile->catalog.processes.items[0];

	process->ended_ms = profile->duration_ms = import->now_ms + 1;
	process->peak_rss_bytes = profile->peak_rss_bytes;
	vec_push(&profile->selected_processes, true);
	note_doubts(import);
	replay_finish(&import->replay, profile, LEDGER_HEAP);

	selection_destroy(&import->selection);
	idmap_destroy(&import->module_of_path);
	vec_free(&import->strings);
	vec_free(&import->depths);
	vec_free(&import->outside);
}

bool heaptrack_read(struct profile *profile, const char *path, const uint8_t *data, size_t size,
                    const struct load_request *request, struct xt_error *err)
{
	uint64_t allowance = BASE_ENTRIES + (uint64_t)size * ENTRIES_PER_FILE_BYTE;
	struct import import = {
		.profile = profile,
		.path = path,
		.err = err,
		.max_entries = MIN(allowance, LIMIT_TABLE_ENTRIES),
	};
	struct lines lines;

	lines_open(&lines, data, size, BLOCK_BYTES);
	begin(&import, request);

	enum verdict verdict = read_lines(&import, &lines);
	bool loaded = verdict != LINE_REFUSED && note_fault(&import, &lines, verdict) && import_resolve_filter(&import);

	finish(&import);
	lines_close(&lines);
	return loaded;
}
