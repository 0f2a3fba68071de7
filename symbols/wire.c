#include "symbols/wire.h"

#include <string.h>
#include <sys/socket.h>

enum { RECEIVE_BYTES = 64 << 10 };

size_t wire_begin(buffer *out, enum message_kind kind)
{
	size_t begun = out->count;

	vec_extend(out, begun + sizeof(uint32_t));
	buffer_varint(out, kind);
	return begun;
}

void wire_end(buffer *out, size_t begun)
{
	uint32_t length = out->count - begun - sizeof(length);

	memcpy(out->items + begun, &length, sizeof(length));
}

void wire_put_text(buffer *out, const char *text)
{
	buffer_bytes(out, text, strlen(text) + 1);
}

bool wire_next(struct cursor *in, struct cursor *message)
{
	struct cursor rest = *in;

	*message = cursor_take(&rest, cursor_fixed(&rest, sizeof(uint32_t)));
	if (!rest.failed)
		*in = rest;
	return !rest.failed;
}

void wire_keep_rest(buffer *bytes, const struct cursor *rest)
{
	bytes->count = cursor_left(rest);
	if (bytes->count > 0 && rest->next != bytes->items)
		memmove(bytes->items, rest->next, bytes->count);
}

ssize_t wire_receive(int socket, buffer *bytes, int flags)
{
	vec_reserve(bytes, bytes->count + RECEIVE_BYTES);

	ssize_t received = recv(socket, bytes->items + bytes->count, bytes->capacity - bytes->count, flags);

	bytes->count += MAX(received, 0);
	return received;
}

uint64_t file_identity(const struct stat *status)
{
	const uint64_t facts[] = { status->st_dev, status->st_ino, status->st_size, status->st_mtim.tv_sec,
		                   status->st_mtim.tv_nsec };

	return hash_bytes(0, facts, sizeof(facts)) | 1;
}
