#include "analyzer/read/run_files.h"

#include <sys/stat.h>

#include "common/trace/trace_set.h"

/* A program is often recorded under its own name, and a folder may have that too. */
static file_numbers numbers_of_set(const char *name, const char *stem)
{
	struct stat status;
	bool is_other = stat(name, &status) == 0 && !S_ISDIR(status.st_mode) && !(status.st_mode & S_IXUSR);

	return is_other ? (file_numbers){ 0 } : trace_set_list(stem);
}

bool names_trace_set(const char *name)
{
	AUTO_FREE char *stem = trace_set_stem(name);
	AUTO_FREE file_numbers numbers = numbers_of_set(name, stem);

	return numbers.count > 0;
}

struct run_files run_files_of_set(const char *name)
{
	AUTO_FREE char *stem = trace_set_stem(name);
	AUTO_FREE file_numbers numbers = numbers_of_set(name, stem);
	struct run_files files = { 0 };
	struct trace_part later = { 0 };
	size_t first = numbers.count;

	for (; first > 0; first--) {
		AUTO_FREE char *path = trace_set_path(stem, numbers.items[first - 1]);
		struct trace_part part = trace_part_of(path);

		if (first < numbers.count && (!part.run || part.run != later.run || part.index + 1 != later.index))
			break;
		later = part;
	}
	for (size_t i = first; i < numbers.count; i++) {
		AUTO_FREE char *path = trace_set_path(stem, numbers.items[i]);

		vec_push(&files.paths, names_text(&files.texts, names_intern(&files.texts, path)));
		files.first_number = numbers.items[first];
	}
	return files;
}

void run_files_destroy(struct run_files *files)
{
	vec_free(&files->paths);
	names_destroy(&files->texts);
}

struct listed_file {
	size_t first_of_run; /* its position among the paths */
	struct trace_part part;
	const char *path;
};

static int by_run_and_index(const void *left, const void *right)
{
	const struct listed_file *a = left, *b = right;

	return COMPARE(a->first_of_run, b->first_of_run) ?: COMPARE(a->part.index, b->part.index);
}

bool runs_among(const word_list *paths, run_list *runs, struct xt_error *err)
{
	AUTO_FREE VEC(struct listed_file) files = { 0 };
	AUTO_IDMAP first_of_run = { 0 };

	vec_for(path, paths) {
		struct trace_part part = paths->count > 1 ? trace_part_of(*path) : (struct trace_part){ 0 };

		if (!part.run || !idmap_get(&first_of_run, part.run))
			idmap_put(&first_of_run, part.run, files.count + 1);
		vec_push(&files, (struct listed_file){ idmap_get(&first_of_run, part.run), part, *path });
	}
	vec_sort(&files, by_run_and_index);
	vec_for(file, &files) {
		if (file == files.items || file[-1].first_of_run != file->first_of_run)
			vec_push(runs, (word_list){ 0 });
		else if (file[-1].part.index == file->part.index)
			return failure(err, "%s and %s are the same part of one run", file[-1].path, file->path);
		else if (file[-1].part.index + 1 != file->part.index)
			return failure(
				err,
				"%s and %s are of one run, but the files between them are missing; give those too, "
				"or compare the two with -d",
				file[-1].path, file->path);
		vec_push(vec_last(runs), file->path);
	}
	return true;
}

void run_list_destroy(run_list *runs)
{
	vec_for(run, runs)
		vec_free(run);
	vec_free(runs);
}
