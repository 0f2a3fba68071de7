/* The trace reader. Checksums would stop nearly every input, so most are wrapped in valid frames first. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "analyzer/read/profile.h"
#include "common/base/bytes.h"
#include "common/trace/format.h"

static void put_number(buffer *out, uint32_t value, int bytes)
{
	for (int i = 0; i < bytes; i++)
		vec_push(out, value >> 8 * i);
}

/* One raw block, with its size stated. */
static void put_zstd_frame(buffer *out, const void *content, size_t size)
{
	buffer_bytes(out, "\x28\xb5\x2f\xfd\xa0", 5);
	put_number(out, size, 4);
	put_number(out, size << 3 | 1, 3);
	buffer_bytes(out, content, size);
}

static void put_frame(buffer *out, unsigned type, const buffer *content)
{
	buffer checked = { 0 };

	put_number(&checked, content->count + 12, 4);
	vec_push(&checked, type);
	put_zstd_frame(&checked, content->items, content->count);
	put_number(out, LABEL_MAGIC, 4);
	put_number(out, LABEL_BYTES - LABEL_CRC_AT, 4);
	put_number(out, crc32_z(0, checked.items, checked.count), 4);
	buffer_bytes(out, checked.items, checked.count);
	vec_free(&checked);
}

#define PUT_SECTION(out, tag, bytes) (buffer_varint(out, tag), buffer_sized(out, bytes, sizeof(bytes) - 1))

static void put_small_catalog(buffer *out)
{
	buffer content = { 0 };

	PUT_SECTION(&content, CATALOG_NAMES, "main\0f\0");
	PUT_SECTION(&content, CATALOG_RUN, "\1\1\0\12\0\0\0\x7f");
	PUT_SECTION(&content, CATALOG_STACK_PARENTS, "\0\0\1");
	PUT_SECTION(&content, CATALOG_STACK_FRAMES, "\0\0\0");
	PUT_SECTION(&content, CATALOG_PROCESSES, "\0\1\1\1\0\1\0\0\0\0\1\2\1\2\0\1\0\0\0\0");
	PUT_SECTION(&content, CATALOG_THREADS, "\0\0\1\1\1\1\2\2");
	put_frame(out, PACKET_CATALOG, &content);
	vec_free(&content);
}

static void put_header(buffer *out, const struct trace_part *part)
{
	buffer header = { 0 };

	buffer_bytes(&header, TRACE_MAGIC, strlen(TRACE_MAGIC));
	buffer_varint(&header, part ? TRACE_VERSION : 1);
	if (part) {
		uint64_t numbers[] = { part->run, part->index, part->start_ms, part->earlier_marks,
			               part->carried_processes };

		for (size_t i = 0; i < LENGTH(numbers); i++)
			buffer_varint(&header, numbers[i]);
	}
	put_zstd_frame(out, header.items, header.count);
	vec_free(&header);
}

/* The input is a list of sections, each after a tag and a length. A tag from 0xf0 on ends a frame of that type. */
static buffer wrap(struct cursor in, bool with_catalog, const struct trace_part *part)
{
	buffer trace = { 0 }, content = { 0 };

	put_header(&trace, part);
	if (with_catalog)
		put_small_catalog(&trace);
	while (cursor_left(&in) >= 2) {
		uint8_t tag = *in.next++;

		if (tag >= 0xf0) {
			put_frame(&trace, tag % 8, &content);
			content.count = 0;
			continue;
		}

		size_t size = *in.next++;
		struct cursor section = cursor_take(&in, MIN(size, cursor_left(&in)));

		buffer_varint(&content, tag % 32);
		buffer_sized(&content, section.next, cursor_left(&section));
	}
	put_frame(&trace, PACKET_END, &content);
	vec_free(&content);
	return trace;
}

/* Two files of a rotating set. Each has four numbers, for its length and its header, and then its sections. */
static void load_run(struct cursor in, bool with_catalog, const struct load_request *request)
{
	char paths[2][32];
	int files[LENGTH(paths)];
	word_list run = { 0 };
	struct profile profile;
	struct xt_error err;

	for (size_t i = 0; i < LENGTH(paths); i++) {
		uint64_t length = cursor_varint(&in);
		struct trace_part part = { .run = 1, .index = i + 1 };

		part.start_ms = cursor_varint(&in);
		part.earlier_marks = cursor_varint(&in);
		part.carried_processes = cursor_varint(&in);

		buffer trace = wrap(cursor_take(&in, MIN(length, cursor_left(&in))), with_catalog, &part);

		files[i] = memfd_create("part", 0);
		if (write(files[i], trace.items, trace.count) < 0)
			abort();
		snprintf(paths[i], sizeof(paths[i]), "/proc/self/fd/%d", files[i]);
		vec_push(&run, paths[i]);
		vec_free(&trace);
	}
	profile_load_run(&profile, &run, request, &err);
	profile_destroy(&profile);
	vec_free(&run);
	for (size_t i = 0; i < LENGTH(files); i++)
		close(files[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size == 0)
		return 0;

	uint8_t choice = data[0];
	buffer trace = { 0 };
	struct profile profile;
	struct xt_error err;
	struct load_request request = {
		.detailed_timeline = choice & 4,
		.filter = { .function = choice & 8 ? "f" : NULL,
		            .process = choice & 16 ? "1" : NULL,
		            .from = { .set = choice & 32, .ms = 20, .mark = choice & 64 ? "f" : NULL } },
	};

	if (choice & 128) {
		load_run(cursor_over(data + 1, size - 1), choice % 4 != 1, &request);
		return 0;
	}
	if (choice % 4 == 0)
		buffer_bytes(&trace, data, size);
	else
		trace = wrap(cursor_over(data + 1, size - 1), choice % 4 != 1, NULL);
	profile_load_bytes(&profile, "input", trace.items, trace.count, &request, &err);
	profile_destroy(&profile);
	vec_free(&trace);
	return 0;
}
