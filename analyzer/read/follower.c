#include "analyzer/read/follower.h"

#include <sys/stat.h>

#include "analyzer/read/run_files.h"
#include "common/trace/trace_set.h"

void follower_destroy(struct follower *follower)
{
	run_reader_destroy(follower->reader);
	follower->reader = NULL;
	follower->restarts++;
	follower->number = 0;
}

static bool add_file(struct follower *follower, const char *path, uint64_t number, struct xt_error *err)
{
	if (!follower->reader)
		follower->reader = run_reader_create(&follower->request);
	follower->number = number;
	if (run_reader_add_file(follower->reader, path, err))
		return true;
	follower_destroy(follower);
	return false;
}

static bool update_whole_trace(struct follower *follower, struct xt_error *err)
{
	struct stat status;
	bool exists = stat(follower->name, &status) == 0;

	if (follower->reader && follower->number == 0 && (!exists || status.st_ino == follower->inode) &&
	    run_reader_catch_up(follower->reader))
		return true;
	follower_destroy(follower);
	follower->inode = exists ? status.st_ino : 0;
	return add_file(follower, follower->name, 0, err);
}

/* It stops short of the newest file if another run has begun, or if the next file has been removed. */
static bool follow_run(struct follower *follower, const char *stem, uint64_t newest, struct xt_error *err)
{
	while (follower->number < newest) {
		uint64_t number = follower->number + 1;
		AUTO_FREE char *path = trace_set_path(stem, number);

		if (!run_reader_is_continued_by(follower->reader, path))
			break;
		if (follower->is_bounded && run_reader_is_mostly_past(follower->reader))
			follower_destroy(follower);
		if (!add_file(follower, path, number, err))
			return false;
	}
	return follower->number == newest && run_reader_catch_up(follower->reader);
}

static bool begin_newest_run(struct follower *follower, const char *stem, struct xt_error *err)
{
	struct run_files files = run_files_of_set(follower->name);
	uint64_t newest = files.first_number + files.paths.count - 1;

	follower_destroy(follower);
	error_set(err, "%s: its files changed while they were read", follower->name);
	bool is_read = files.paths.count > 0 && add_file(follower, files.paths.items[0], files.first_number, err) &&
	               follow_run(follower, stem, newest, err);

	run_files_destroy(&files);
	return is_read;
}

bool follower_update(struct follower *follower, struct xt_error *err)
{
	AUTO_FREE char *stem = trace_set_stem(follower->name);
	AUTO_FREE file_numbers numbers = names_trace_set(follower->name) ? trace_set_list(stem) : (file_numbers){ 0 };

	if (numbers.count == 0)
		return update_whole_trace(follower, err);
	/* Twice, since the recorder may remove the oldest file just then. */
	return (follower->number > 0 && follow_run(follower, stem, *vec_last(&numbers), err)) ||
	       begin_newest_run(follower, stem, err) || begin_newest_run(follower, stem, err);
}

bool follower_load(struct follower *follower, struct profile *profile, struct xt_error *err)
{
	*profile = (struct profile){ 0 };
	if (!follower_update(follower, err))
		return false;
	AUTO_FREE char *stem = trace_set_stem(follower->name), *next_path = trace_set_path(stem, follower->number + 1);

	return run_reader_result(follower->reader, next_path, profile, err);
}
