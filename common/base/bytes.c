#include "common/base/bytes.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

void buffer_bytes(buffer *out, const void *data, size_t size)
{
	vec_reserve(out, out->count + size);
	if (size > 0)
		memcpy(out->items + out->count, data, size);
	out->count += size;
}

bool buffer_read(buffer *out, int fd, size_t limit)
{
	enum { LEAST_READ_BYTES = 4096 };
	ssize_t count;

	do {
		vec_reserve(out, out->count + LEAST_READ_BYTES);
		count = TEMP_FAILURE_RETRY(read(fd, out->items + out->count, out->capacity - out->count));
		out->count += MAX(count, 0);
	} while (count > 0 && out->count <= limit);
	return count >= 0;
}

void buffer_sized(buffer *out, const void *data, size_t size)
{
	buffer_varint(out, size);
	buffer_bytes(out, data, size);
}

struct cursor cursor_take(struct cursor *in, size_t size)
{
	if (size > cursor_left(in))
		size = cursor_reject(in);

	struct cursor part = cursor_over(in->next, size);

	part.failed = in->failed;
	in->next = part.end;
	return part;
}

struct cursor cursor_sized(struct cursor *in)
{
	return cursor_take(in, cursor_varint(in));
}
