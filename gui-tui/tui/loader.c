#include "gui-tui/tui/loader.h"

#include <sys/eventfd.h>
#include <sys/stat.h>
#include <time.h>

#include "analyzer/read/heaptrack_reader.h"
#include "analyzer/read/selection.h"
#include "common/base/mapped_file.h"
#include "common/base/thread.h"
#include "gui-tui/tui/terminal.h"

enum {
	MIN_REST_MS = 500,
	RESTS_PER_READING = 2, /* following takes at most a third of one core from the traced program */
	FRESH_SECONDS = 5,
};

static bool check_file(const char *path, struct xt_error *err)
{
	struct stat status;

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

static uint64_t hash_files(const struct report_options *options)
{
	uint64_t hash = 0;
	struct stat status;

	vec_for(path, &options->traces)
		if (stat(*path, &status) == 0)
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

static void copy_map(struct idmap *copy, const struct idmap *map)
{
	for (size_t slot = 0; slot < map->capacity; slot++)
		if (map->entries[slot].id != 0)
			idmap_put(copy, map->entries[slot].key, map->entries[slot].id);
}

bool loader_start(struct loader *loader, const struct report_options *options, enum stage stage,
                  const struct idmap open[2], struct xt_error *err)
{
	loader->request.options = *options;
	loader->request.options.request.progress = note_progress;
	loader->request.options.request.context = loader;
	for (size_t tree = 0; tree < LENGTH(loader->request.open); tree++)
		copy_map(&loader->request.open[tree], &open[tree]);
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
		if (stat(*path, &status) == 0 && llabs(time(NULL) - status.st_mtime) <= FRESH_SECONDS)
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
