#include "common/trace/scanner.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "common/protocol/limits.h"

enum { MAX_HEADER_BYTES = 4096, MAX_STORED_BYTES = 2 * LIMIT_PACKET_BYTES };

/* Returns the header frame's stored size, or 0 if there is none. */
static size_t read_header(const uint8_t *data, size_t size, uint64_t *version, struct trace_part *part)
{
	uint8_t content[MAX_HEADER_BYTES];
	size_t stored = ZSTD_findFrameCompressedSize(data, MIN(size, MAX_HEADER_BYTES));
	size_t length = ZSTD_isError(stored) ? 0 : ZSTD_decompress(content, sizeof(content), data, stored);

	if (ZSTD_isError(length) || length <= strlen(TRACE_MAGIC) ||
	    memcmp(content, TRACE_MAGIC, strlen(TRACE_MAGIC)) != 0)
		return 0;

	struct cursor in = cursor_over(content + strlen(TRACE_MAGIC), length - strlen(TRACE_MAGIC));

	*version = cursor_varint(&in);
	if (*version != TRACE_VERSION)
		return stored;
	part->run = cursor_varint(&in);
	if (part->run == 0)
		return in.failed ? 0 : stored;
	part->index = cursor_below(&in, UINT32_MAX);
	part->start_ms = cursor_below(&in, LIMIT_TIME_MS);
	part->earlier_marks = cursor_below(&in, LIMIT_TIME_MS);
	part->carried_processes = cursor_below(&in, LIMIT_TABLE_ENTRIES);
	return in.failed ? 0 : stored;
}

bool trace_recognise(const uint8_t *data, size_t size)
{
	enum { STORED_HEADER_BYTES = 32 };
	uint64_t version;

	/* The header is too short to be compressed, so the magic shows even if the packet is cut or damaged. */
	return read_header(data, size, &version, &(struct trace_part){ 0 }) != 0 ||
	       (size >= 4 && memcmp(data, "\x28\xb5\x2f\xfd", 4) == 0 &&
	        memmem(data, MIN(size, STORED_HEADER_BYTES), TRACE_MAGIC, strlen("xtrack")));
}

bool trace_scanner_init(struct trace_scanner *scanner, const struct mapped_file *file, const char *path,
                        struct xt_error *err)
{
	uint64_t version = 0;

	*scanner = (struct trace_scanner){ .file = file, .zstd = ZSTD_createDCtx() };
	scanner->first_packet_at = scanner->next_at = read_header(file->data, file->size, &version, &scanner->part);
	if (!scanner->zstd)
		return failure(err, "%s: out of memory", path);
	if (scanner->first_packet_at == 0 || version == 0)
		return failure(err, "%s: the trace's header is cut short or damaged, so nothing in it can be read",
		               path);
	if (version > TRACE_VERSION)
		return failure(err,
		               "%s: the trace has format %llu, which is newer than this xtrack's %d; upgrade xtrack",
		               path, (unsigned long long)version, TRACE_VERSION);
	return true;
}

void trace_scanner_destroy(struct trace_scanner *scanner)
{
	ZSTD_freeDCtx(scanner->zstd);
	vec_free(&scanner->read);
	vec_free(&scanner->content);
}

static uint32_t word_at(const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return le32toh(value);
}

static bool refuse(struct trace_scanner *scanner, const char *problem)
{
	scanner->problem = problem;
	return false;
}

bool trace_scanner_next(struct trace_scanner *scanner)
{
	scanner->packet_at = scanner->next_at;

	const uint8_t *label = mapped_file_read(scanner->file, scanner->packet_at, LABEL_BYTES, &scanner->read);

	if (!label)
		return false;

	uint64_t label_size = LABEL_CRC_AT + (uint64_t)word_at(label + LABEL_LENGTH_AT);
	uint64_t total = label_size + word_at(label + LABEL_SIZE_AT);

	if (word_at(label) != LABEL_MAGIC || label_size < LABEL_BYTES)
		return refuse(scanner, "a frame has no label");
	if (total > MAX_STORED_BYTES)
		return refuse(scanner, "a frame is larger than the limit of 16 MiB");
	scanner->type = label[LABEL_TYPE_AT];
	if (scanner->type < 32 && scanner->skipped_types >> scanner->type & 1) {
		scanner->next_at += total;
		return true;
	}
	label = mapped_file_read(scanner->file, scanner->packet_at, total, &scanner->read);
	if (!label)
		return false;
	if (crc32_z(0, label + LABEL_SIZE_AT, total - LABEL_SIZE_AT) != word_at(label + LABEL_CRC_AT))
		return refuse(scanner, "a frame's checksum is wrong");
	scanner->stored = label + label_size;
	scanner->stored_size = total - label_size;
	scanner->next_at += total;
	return true;
}

bool trace_scanner_unpack(struct trace_scanner *scanner)
{
	unsigned long long size = ZSTD_getFrameContentSize(scanner->stored, scanner->stored_size);

	if (size > LIMIT_PACKET_BYTES)
		return refuse(scanner, "a frame is larger than the limit of 16 MiB, or does not state its size");
	vec_reserve(&scanner->content, size);
	if (ZSTD_decompressDCtx(scanner->zstd, scanner->content.items, size, scanner->stored, scanner->stored_size) !=
	    size)
		return refuse(scanner, "a frame does not decompress");

	struct cursor in = cursor_over(scanner->content.items, size);

	memset(scanner->sections, 0, sizeof(scanner->sections));
	while (cursor_left(&in) > 0) {
		uint64_t tag = cursor_varint(&in);
		struct cursor section = cursor_sized(&in);

		if (tag >= MAX_SECTIONS)
			continue;
		scanner->sections[tag] = section;
		scanner->defining_bytes += section_defines(scanner->type, tag) ? cursor_left(&section) : 0;
	}
	if (in.failed)
		return refuse(scanner, "a section runs past the end of its frame");
	if (scanner->defining_bytes > FREE_DEFINING_BYTES + scanner->next_at * DEFINING_BYTES_PER_FILE_BYTE)
		return refuse(scanner, "it defines more than the limit for a file of its size");
	return true;
}

void trace_scanner_rewind(struct trace_scanner *scanner)
{
	/* Each pass over the file unpacks other packets, and each may use the allowance. */
	scanner->next_at = scanner->first_packet_at;
	scanner->defining_bytes = 0;
	scanner->problem = NULL;
}
