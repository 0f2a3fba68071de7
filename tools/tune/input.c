#include "tools/tune/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/safe_open.h"

enum { CHUNK_BYTES = 64 << 10, MOST_STORED_BYTES = 1 << 30 };

bool input_open(struct input *input, struct xt_error *err)
{
	struct stat status;

	*input = (struct input){ .kind = INPUT_NONE, .store = -1, .feed = -1 };
	if (fstat(STDIN_FILENO, &status) != 0 || isatty(STDIN_FILENO))
		return true;
	if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) {
		input->kind = INPUT_FILE;
		input->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
		return true;
	}
	input->kind = INPUT_STREAM;
	input->store = memfd_create("xtrack_tune input", MFD_CLOEXEC);
	return input->store >= 0 || failure(err, "cannot keep standard input: %m");
}

void input_close(struct input *input)
{
	if (input->kind == INPUT_STREAM && input->store >= 0)
		close(input->store);
}

void input_end_run(struct input *input)
{
	close_if_open(&input->feed);
}

static void end_if_all_fed(struct input *input)
{
	if (input->ended && input->fed == input->stored)
		input_end_run(input);
}

int input_begin_run(struct input *input)
{
	int ends[2];

	if (input->kind == INPUT_NONE)
		return open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (input->kind == INPUT_FILE) {
		if (input->start >= 0 && lseek(STDIN_FILENO, input->start, SEEK_SET) < 0)
			return -1;
		return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	}
	if (pipe2(ends, O_CLOEXEC) != 0)
		return -1;
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	input->feed = ends[1];
	input->fed = 0;
	end_if_all_fed(input);
	return ends[0];
}

struct pollfd input_interest(const struct input *input)
{
	if (input->feed >= 0 && input->fed == input->stored)
		return (struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN };
	return (struct pollfd){ .fd = input->feed, .events = POLLOUT };
}

static bool store_more(struct input *input, char *chunk, struct xt_error *err)
{
	ssize_t size = read(STDIN_FILENO, chunk, CHUNK_BYTES);

	if (size < 0)
		return errno == EAGAIN || errno == EINTR || failure(err, "standard input: %m");
	if (input->stored + size > MOST_STORED_BYTES)
		return failure(err, "standard input is a pipe of more than 1 GiB; redirect it from a file instead");
	if (write(input->store, chunk, size) != size)
		return failure(err, "cannot keep standard input: %m");
	input->stored += size;
	input->ended = size == 0;
	return true;
}

static bool feed_more(struct input *input, char *chunk, struct xt_error *err)
{
	ssize_t size = pread(input->store, chunk, CHUNK_BYTES, input->fed);

	if (size < 0)
		return failure(err, "cannot read back standard input: %m");
	size = write(input->feed, chunk, size);
	if (size >= 0)
		input->fed += size;
	else if (errno != EAGAIN)
		input_end_run(input); /* the program has closed its end */
	return true;
}

bool input_advance(struct input *input, struct xt_error *err)
{
	char chunk[CHUNK_BYTES];
	bool advanced = input->fed == input->stored ? store_more(input, chunk, err) : feed_more(input, chunk, err);

	end_if_all_fed(input);
	return advanced;
}
