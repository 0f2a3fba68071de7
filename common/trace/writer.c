#include "common/trace/writer.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "common/base/thread.h"
#include "common/protocol/limits.h"

enum {
	QUEUE_LENGTH = 8,
	COMPRESSION_LEVEL = 1,
	OWN_BLOCK_BYTES = 1024, /* a section this large gets zstd blocks, and so entropy tables, of its own */
	ENTRIES_PER_SIZE_CHECK = 64,
	STALLED_AFTER_MS = 1000,
};

struct trace_writer {
	int fd;
	ZSTD_CCtx *zstd;
	buffer out;
	uint64_t defining_bytes;
	_Atomic uint64_t size; /* any thread may read these two */
	_Atomic int error;

	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct packet_builder queue[QUEUE_LENGTH];
	size_t submitted, done;
	bool closing;
};

static _Atomic bool gives_up_on_stall;

void trace_writers_stop_waiting(void)
{
	gives_up_on_stall = true;
}

static int write_all(int fd, const uint8_t *data, size_t size)
{
	while (size > 0) {
		ssize_t count = write(fd, data, size);

		if (count < 0 && errno == EAGAIN) {
			if (poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, STALLED_AFTER_MS) == 0 &&
			    gives_up_on_stall)
				return ETIMEDOUT;
		} else if (count < 0 && errno != EINTR) {
			return errno;
		}
		data += MAX(count, 0);
		size -= MAX(count, 0);
	}
	return 0;
}

/* Appends to writer->out. zstd fails only for want of memory. */
static bool compress_part(struct trace_writer *writer, const void *data, size_t size, ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = { data, size, 0 };
	size_t pending;

	do {
		vec_reserve(&writer->out, writer->out.count + ZSTD_CStreamOutSize());

		ZSTD_outBuffer out = { writer->out.items, writer->out.capacity, writer->out.count };

		pending = ZSTD_compressStream2(writer->zstd, &out, &in, directive);
		if (ZSTD_isError(pending))
			return false;
		writer->out.count = out.pos;
	} while (in.pos < in.size || (directive != ZSTD_e_continue && pending > 0));
	return true;
}

static bool compress_sections(struct trace_writer *writer, const struct packet_builder *packet)
{
	AUTO_FREE buffer heads = { 0 };
	size_t head_ends[MAX_SECTIONS], head_start = 0;

	vec_reserve(&heads, MAX_SECTIONS * 2 * VARINT_MAX_BYTES);
	for (unsigned tag = 0; tag < MAX_SECTIONS; tag++) {
		if (packet->sections[tag].count > 0) {
			buffer_varint(&heads, tag);
			buffer_varint(&heads, packet->sections[tag].count);
		}
		head_ends[tag] = heads.count;
	}
	ZSTD_CCtx_setPledgedSrcSize(writer->zstd, heads.count + packet_builder_size(packet));

	bool ok = true;

	for (unsigned tag = 0; ok && tag < MAX_SECTIONS; head_start = head_ends[tag++]) {
		const buffer *section = &packet->sections[tag];

		if (section_defines(packet->type, tag))
			writer->defining_bytes += section->count;
		ok = section->count == 0 ||
		     (compress_part(writer, heads.items + head_start, head_ends[tag] - head_start, ZSTD_e_continue) &&
		      compress_part(writer, section->items, section->count,
		                    section->count >= OWN_BLOCK_BYTES ? ZSTD_e_flush : ZSTD_e_continue));
	}
	return ok && compress_part(writer, "", 0, ZSTD_e_end);
}

static void put_word(uint8_t *at, uint32_t value)
{
	value = htole32(value);
	memcpy(at, &value, sizeof(value));
}

/* writer->out holds room for the label, then the compressed packet. */
static void fill_label(struct trace_writer *writer, unsigned type)
{
	uint64_t owed = writer->defining_bytes > FREE_DEFINING_BYTES ? writer->defining_bytes - FREE_DEFINING_BYTES : 0;
	uint64_t needed = owed / DEFINING_BYTES_PER_FILE_BYTE + 1, reached = writer->size + writer->out.count;
	size_t packet_size = writer->out.count - LABEL_BYTES, padding = needed > reached ? needed - reached : 0;

	vec_extend(&writer->out, writer->out.count + padding);

	uint8_t *label = writer->out.items;

	if (padding > 0) {
		memmove(label + LABEL_BYTES + padding, label + LABEL_BYTES, packet_size);
		memset(label + LABEL_BYTES, 0, padding);
	}
	put_word(label, LABEL_MAGIC);
	put_word(label + LABEL_LENGTH_AT, LABEL_BYTES - LABEL_CRC_AT + padding);
	put_word(label + LABEL_SIZE_AT, packet_size);
	label[LABEL_TYPE_AT] = type;
	put_word(label + LABEL_CRC_AT, crc32_z(0, label + LABEL_SIZE_AT, writer->out.count - LABEL_SIZE_AT));
}

/* Called with the lock held, which it drops meanwhile. */
static void write_next_packet(struct trace_writer *writer)
{
	struct packet_builder *packet = &writer->queue[writer->done % QUEUE_LENGTH];
	int error = writer->error;

	pthread_mutex_unlock(&writer->lock);
	writer->out.count = 0;
	vec_extend(&writer->out, LABEL_BYTES);
	if (error == 0 && !compress_sections(writer, packet))
		error = ENOMEM;
	if (error == 0) {
		fill_label(writer, packet->type);
		error = write_all(writer->fd, writer->out.items, writer->out.count);
	}
	for (unsigned tag = 0; tag < MAX_SECTIONS; tag++)
		vec_free(&packet->sections[tag]);
	pthread_mutex_lock(&writer->lock);
	writer->size += error ? 0 : writer->out.count;
	writer->error = error;
	writer->done++;
	pthread_cond_broadcast(&writer->changed);
}

static void *write_packets(void *argument)
{
	struct trace_writer *writer = argument;

	pthread_mutex_lock(&writer->lock);
	while (writer->done < writer->submitted || !writer->closing) {
		if (writer->done < writer->submitted)
			write_next_packet(writer);
		else
			pthread_cond_wait(&writer->changed, &writer->lock);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

static int write_header(struct trace_writer *writer, const struct trace_part *part)
{
	AUTO_FREE buffer header = { 0 };

	buffer_bytes(&header, TRACE_MAGIC, strlen(TRACE_MAGIC));
	buffer_numbers(&header, TRACE_VERSION, part->run);
	if (part->run)
		buffer_numbers(&header, part->index, part->start_ms, part->earlier_marks, part->carried_processes);

	bool compressed = compress_part(writer, header.items, header.count, ZSTD_e_end);

	writer->size = writer->out.count;
	return compressed ? write_all(writer->fd, writer->out.items, writer->out.count) : ENOMEM;
}

static struct trace_writer *open_writer(int fd, uint64_t written_bytes, const struct trace_part *part)
{
	struct trace_writer *writer = xcalloc(1, sizeof(*writer));

	writer->fd = fd;
	writer->size = written_bytes;
	/* What is in the file may have used up its whole allowance. */
	writer->defining_bytes = written_bytes ? FREE_DEFINING_BYTES + written_bytes * DEFINING_BYTES_PER_FILE_BYTE : 0;
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->changed, NULL);
	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd) {
		writer->error = ENOMEM;
		return writer;
	}
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	if (written_bytes == 0)
		writer->error = write_header(writer, part);
	writer->has_thread = thread_start(&writer->thread, write_packets, writer);
	return writer;
}

static void wait_for_backlog(struct trace_writer *writer, size_t at_most)
{
	while (writer->submitted - writer->done > at_most)
		pthread_cond_wait(&writer->changed, &writer->lock);
}

static void enqueue(struct packet_builder *builder)
{
	struct trace_writer *writer = builder->writer;

	pthread_mutex_lock(&writer->lock);
	wait_for_backlog(writer, QUEUE_LENGTH - 1);
	writer->queue[writer->submitted++ % QUEUE_LENGTH] = *builder;
	if (!writer->has_thread)
		write_next_packet(writer);
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	*builder = (struct packet_builder){ .writer = writer, .type = builder->type };
}

struct trace_writer *trace_writer_open(int fd, uint64_t written_bytes)
{
	return open_writer(fd, written_bytes, &(struct trace_part){ 0 });
}

struct trace_writer *trace_writer_open_part(int fd, const struct trace_part *part)
{
	return open_writer(fd, 0, part);
}

void trace_writer_sync(struct trace_writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	wait_for_backlog(writer, 0);
	pthread_mutex_unlock(&writer->lock);
}

uint64_t trace_writer_size(struct trace_writer *writer)
{
	return writer->size;
}

int trace_writer_error(struct trace_writer *writer)
{
	return writer->error;
}

int trace_writer_close(struct trace_writer *writer, bool finished)
{
	if (finished)
		enqueue(&(struct packet_builder){ .writer = writer, .type = PACKET_END });
	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	if (writer->has_thread)
		pthread_join(writer->thread, NULL);

	int error = writer->error;

	ZSTD_freeCCtx(writer->zstd);
	vec_free(&writer->out);
	pthread_cond_destroy(&writer->changed);
	pthread_mutex_destroy(&writer->lock);
	free(writer);
	return error;
}

size_t packet_builder_size(const struct packet_builder *builder)
{
	size_t size = 0;

	for (unsigned tag = 0; tag < MAX_SECTIONS; tag++)
		size += builder->sections[tag].count;
	return size;
}

void packet_builder_submit(struct packet_builder *builder)
{
	if (packet_builder_size(builder) > 0)
		enqueue(builder);
}

void packet_builder_next_entry(struct packet_builder *builder)
{
	if (++builder->entries % ENTRIES_PER_SIZE_CHECK == 0 && packet_builder_size(builder) > LIMIT_PACKET_BYTES / 4)
		enqueue(builder);
}
