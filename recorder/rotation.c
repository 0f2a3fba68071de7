#include "recorder/rotation.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/safe_open.h"
#include "common/trace/trace_set.h"
#include "recorder/carry_over.h"
#include "recorder/log.h"

static bool is_in_use(const char *stem, uint64_t number)
{
	AUTO_FREE char *path = trace_set_path(stem, number);
	AUTO_CLOSE int fd = open_regular_file(-1, path);

	return fd >= 0 && trace_is_being_recorded(fd);
}

/* Returns false if another recorder has the set. */
static bool take_set(struct rotation *rotation, char *stem)
{
	AUTO_FREE file_numbers numbers = trace_set_list(stem);

	free(rotation->stem);
	rotation->stem = stem;
	rotation->number = numbers.count ? *vec_last(&numbers) + 1 : 1;
	return !is_in_use(stem, rotation->number - 1);
}

bool rotation_create(struct rotation *rotation, const struct options *options, struct output *output,
                     const char *program, pid_t pid, struct xt_error *err)
{
	char *stem = output_stem(options->output, program, pid, err);

	rotation->options = options;
	if (!stem)
		return false;
	if (!take_set(rotation, stem) &&
	    (options->action != ACTION_SERVE || !take_set(rotation, xasprintf("%s.%d", stem, pid))))
		return failure(err, "cannot write the files of %s: another xtrack is recording to them",
		               rotation->stem);
	return output_create_at(output, trace_set_path(rotation->stem, rotation->number), err);
}

void rotation_prune(const struct rotation *rotation)
{
	AUTO_FREE file_numbers numbers =
		rotation->stem && rotation->options->keep ? trace_set_list(rotation->stem) : (file_numbers){ 0 };

	vec_for(number, &numbers) {
		AUTO_FREE char *path = trace_set_path(rotation->stem, *number);

		/* Other files may have such names, as those of -o NAME.%p do. */
		if (*number + rotation->options->keep <= rotation->number && trace_part_of(path).run)
			unlink(path);
	}
}

/* A file that the live blocks alone would fill gets as much again. */
static bool is_due(const struct rotation *rotation, struct recording *recording)
{
	const struct options *options = rotation->options;

	return (options->rotate_ms && recording->now_ms >= options->rotate_ms) ||
	       (options->rotate_bytes &&
	        trace_writer_size(recording->writer) >= MAX(options->rotate_bytes, 2 * rotation->opening_bytes));
}

/* A file gets its name only once it has the live blocks, without which the run would seem to have lost them. */
void rotation_rotate_if_due(struct rotation *rotation, struct output *output, struct process_table *processes)
{
	struct recording *recording = processes->recording;

	if (!rotation->stem || !output->has_begun || output->error || processes->state != RECORDING_ON ||
	    !is_due(rotation, recording))
		return;
	AUTO_FREE char *opening_path = xasprintf("%s.next", rotation->stem),
		       *path = trace_set_path(rotation->stem, rotation->number + 1);

	unlink(opening_path);
	AUTO_CLOSE int fd = open(opening_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0) {
		output->error = errno;
		return;
	}
	flock(fd, LOCK_EX | LOCK_NB);
	output->error = carry_over(processes, fd) ?: trace_writer_error(recording->writer);
	if (!output->error && rename(opening_path, path) != 0)
		output->error = errno;
	SWAP(output->file.fd, fd);
	if (output->error) {
		unlink(opening_path);
		return;
	}
	SWAP(output->path, path);
	rotation->number++;
	rotation->opening_bytes = trace_writer_size(recording->writer);
	rotation_prune(rotation);
	log_debug("rotated to %s", output->path);
}
