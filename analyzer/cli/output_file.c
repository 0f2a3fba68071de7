#include "analyzer/cli/output_file.h"

#include <fcntl.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/complain.h"

static bool is_at(const struct stat *file, const char *path)
{
	struct stat other;

	return path && stat(path, &other) == 0 && is_same_file(file, &other);
}

static bool is_input(const struct stat *file, const struct report_options *inputs)
{
	bool found = is_at(file, inputs->baseline);

	vec_for(path, &inputs->traces)
		found |= is_at(file, *path);
	vec_for(path, &inputs->suppression_files)
		found |= is_at(file, *path);
	return found;
}

static bool open_file(struct output_file *file, const struct report_options *inputs, struct xt_error *err)
{
	struct stat status, standard;
	bool exists = stat(file->path, &status) == 0;

	if (exists && is_input(&status, inputs))
		return failure(err, "%s: it is also an input, and would be overwritten", file->path);
	file->is_stdout = strcmp(file->path, "-") == 0 ||
	                  (exists && !is_at(&status, "/dev/null") && fstat(STDOUT_FILENO, &standard) == 0 &&
	                   is_same_file(&status, &standard));

	int fd = file->is_stdout ? dup(STDOUT_FILENO) : open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

	file->created = fd >= 0 && !exists && !file->is_stdout;
	file->staged = (struct staged_file){ .fd = fd, .target = fd };
	if (fd >= 0 && (file->is_stdout || staged_file_open(&file->staged, fd, file->path)))
		file->out = fdopen(file->staged.fd, "w");
	return file->out || failure(err, "%s: %m", file->path);
}

static bool share_a_file(const struct output_file *a, const struct output_file *b)
{
	struct stat first, second;

	return a->out && b->out && fstat(a->staged.target, &first) == 0 && fstat(b->staged.target, &second) == 0 &&
	       is_same_file(&first, &second) && !is_at(&first, "/dev/null");
}

bool output_files_open(struct output_file *files, size_t count, const struct report_options *inputs,
                       struct xt_error *err)
{
	for (struct output_file *file = files; file < files + count; file++) {
		if (file->path && !open_file(file, inputs, err))
			return false;
		for (const struct output_file *earlier = files; earlier < file; earlier++)
			if (share_a_file(earlier, file))
				return failure(err, "%s: two outputs cannot share one file", file->path);
	}
	return true;
}

static bool is_own_regular_file(const struct output_file *file)
{
	struct stat status;

	return !file->is_stdout && fstat(fileno(file->out), &status) == 0 && S_ISREG(status.st_mode);
}

bool output_files_close(struct output_file *files, size_t count, struct xt_error *err)
{
	for (struct output_file *file = files; file < files + count; file++) {
		FILE *out = file->out;

		if (!out)
			continue;
		if (!flush_stream(out, file->path, err))
			return false;
		if (!staged_file_commit(&file->staged))
			return failure(err, "%s: %m", file->path);
		file->out = NULL;
		if (fclose(out) != 0)
			return failure(err, "%s: %m", file->path);
	}
	return true;
}

void output_files_discard(struct output_file *files, size_t count)
{
	for (struct output_file *file = files; file < files + count; file++) {
		if (!file->out)
			continue;
		__fpurge(file->out);
		if (file->created ||
		    (!file->staged.is_staged && is_own_regular_file(file) && ftruncate(fileno(file->out), 0) != 0))
			unlink(file->path);
		staged_file_abandon(&file->staged);
		fclose(file->out);
		file->out = NULL;
	}
}
