#include "gui-tui/tui/loader.h"

#include <sys/eventfd.h>
#include <sys/stat.h>
#include <time.h>

#include "analyzer/read/heaptrack_reader.h"
#include "analyzer/read/run_files.h"
#include "analyzer/read/selection.h"
#include "common/base/mapped_file.h"
#include "common/base/thread.h"
#include "common/trace/trace_set.h"
#include "gui-tui/tui/terminal.h"

enum {
	MIN_REST_MS = 500,
	RESTS_PER_READING = 2, /* following takes at most a third of one core from the traced program */
	FRESH_SECONDS = 5,
};

static bool check_file(const char *path, struct xt_error *err)
{
	struct stat status;

	if (names_trace_set(path))
		return true;
	if (stat(path, &status) != 0)
		return failure(err, "%s: %m", path);
	if (S_ISDIR(status.st_mode))
		return failure(err, "%s: is a directory, not a trace", path);
	return S_ISREG(status.st_mode) || failure(err, "%s: cannot be read twice; save it as a file first", path);
}

bool loader_init(struct loader *loader, const struct report_options *options, struct xt_error *err)
{
	vec_for(path, &options->traces)
		if (!check_file(*path, err))
			return false;
	if (options->baseline && !check_file(options->baseline, err))
		return false;
	loader->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return loader->done_fd >= 0 || failure(err, "eventfd: %m");
}

/* Of a set, that of its newest file. */
static bool read_status(const char *name, struct stat *status)
{
	AUTO_FREE char *stem = trace_set_stem(name);
	AUTO_FREE file_numbers numbers = names_trace_set(name) ? trace_set_list(stem) : (file_numbers){ 0 };
	AUTO_FREE char *newest = numbers.count ? trace_set_path(stem, *vec_last(&numbers)) : NULL;

	return stat(newest ?: name, status) == 0;
}

static uint64_t hash_files(const struct report_options *options)
{
	uint64_t hash = 0;
	struct stat status;

	vec_for(path, &options->traces)
		if (read_status(*path, &status))
			hash = hash_bytes(hash_word(hash, status.st_size), &status.st_mtim, sizeof(status.st_mtim));
	return hash;
}

static void note_progress(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
	struct loader *loader = context;

	atomic_store_explicit(&loader->percent, MIN(done_bytes * 100 / MAX(total_bytes, 1), 99), memory_order_relaxed);
}

static void *read_traces(void *context)
{
	struct loader *loader = context;

	terminal_guard_thread();
	loader->result = snapshot_load(&loader->request, &loader->err);
	eventfd_write(loader->done_fd, 1);
	return NULL;
}

bool loader_start(struct loader *loader, const struct report_options *options, enum stage stage,
                  const struct idmap open[2], struct xt_error *err)
{
	loader->request.options = *options;
	loader->request.options.request.progress = note_progress;
	loader->request.options.request.context = loader;
	if (loader->is_following && stage == STAGE_FULL && options->traces.count == 1 && !options->request.at.set &&
	    filter_is_empty(&options->request.filter)) {
		loader->follower.name = options->traces.items[0];
		loader->follower.request = (struct load_request){ .detailed_timeline = true,
			                                          .progress = note_progress,
			                                          .context = loader };
		loader->request.options.follower = &loader->follower;
	}
	for (size_t tree = 0; tree < LENGTH(loader->request.open); tree++) {
		loader->request.open[tree] = open[tree];
		idmap_unshare(&loader->request.open[tree]);
	}
	loader->request.stage = stage;
	loader->percent = 0;
	loader->started_ms = monotonic_ms();
	loader->files_read = hash_files(options);
	loader->busy = thread_start(&loader->thread, read_traces, loader);
	return loader->busy || failure(err, "cannot start a thread to read the trace");
}

bool loader_finish(struct loader *loader, struct snapshot **snapshot)
{
	eventfd_t count;

	if (!loader->busy || eventfd_read(loader->done_fd, &count) != 0)
		return false;
	pthread_join(loader->thread, NULL);
	for (size_t tree = 0; tree < LENGTH(loader->request.open); tree++)
		idmap_destroy(&loader->request.open[tree]);

	uint64_t now = monotonic_ms();

	loader->due_ms = now + MAX((now - loader->started_ms) * RESTS_PER_READING, MIN_REST_MS);
	loader->busy = false;
	*snapshot = loader->result;
	if (loader->result)
		loader->is_following = loader->result->report.profile.is_being_recorded;
	if (!loader->is_following)
		follower_destroy(&loader->follower);
	return true;
}

bool loader_is_due(const struct loader *loader, const struct report_options *options)
{
	return monotonic_ms() >= loader->due_ms && hash_files(options) != loader->files_read;
}

bool traces_are_fresh(const struct report_options *options)
{
	struct stat status;

	vec_for(path, &options->traces)
		if (read_status(*path, &status) && llabs(time(NULL) - status.st_mtime) <= FRESH_SECONDS)
			return true;
	return false;
}

static bool is_heaptrack_file(const char *path)
{
	struct mapped_file file;
	struct xt_error ignored;
	bool recognised =
		mapped_file_open(&file, path, &ignored) && file.size > 0 && heaptrack_recognise(file.data, file.size);

	mapped_file_close(&file);
	return recognised;
}

bool traces_may_have_summary(const struct report_options *options)
{
	vec_for(path, &options->traces)
		if (is_heaptrack_file(*path))
			return false;
	return filter_is_empty(&options->request.filter);
}
