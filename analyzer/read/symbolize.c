#include "analyzer/read/symbolize.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/staged_file.h"
#include "common/trace/catalog_reader.h"
#include "common/trace/catalog_writer.h"

enum { COPY_BYTES = 1 << 20 };

/* The output is the input's intact packets, one more catalog packet, and what closed the input. */
struct job {
	const char *input_path, *output_path;
	struct mapped_file input;
	struct catalog catalog;
	struct trace_outline outline;
	bool has_more; /* something follows the closing packet */
	struct staged_file output;
	bool output_is_new;
};

static bool read_catalog(struct job *job, struct trace_scanner *scanner, struct xt_error *err)
{
	job->outline = catalog_read(&job->catalog, scanner, UINT64_MAX);
	/* A damaged packet is not copied, so the catalog must not keep any of its entries. */
	while (scanner->problem) {
		catalog_destroy(&job->catalog);
		catalog_init(&job->catalog);
		trace_scanner_rewind(scanner);
		job->outline = catalog_read(&job->catalog, scanner, job->outline.intact_bytes);
	}
	job->has_more = scanner->next_at < job->input.size;
	return job->outline.has_run || failure(err, "%s: nothing in the trace can be read", job->input_path);
}

static bool read_input(struct job *job, struct xt_error *err)
{
	struct trace_scanner scanner;

	if (!mapped_file_open(&job->input, job->input_path, err))
		return false;
	if (!trace_recognise(job->input.data, job->input.size))
		return failure(err, "%s: not an xtrack trace; only those hold the build-ids that --symbolize needs",
		               job->input_path);

	bool is_readable =
		trace_scanner_init(&scanner, &job->input, job->input_path, err) && read_catalog(job, &scanner, err);

	trace_scanner_destroy(&scanner);
	return is_readable;
}

static bool open_output(struct job *job, struct xt_error *err)
{
	struct stat input, output;
	bool exists = stat(job->output_path, &output) == 0;

	if (exists && stat(job->input_path, &input) == 0 && input.st_dev == output.st_dev &&
	    input.st_ino == output.st_ino)
		return failure(err, "%s: this is the input; give --symbolize another name", job->output_path);

	int fd = open(job->output_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

	job->output_is_new = fd >= 0 && !exists;
	return (fd >= 0 && staged_file_open(&job->output, fd, job->output_path)) ||
	       failure(err, "%s: %m", job->output_path);
}

static bool copy_input(const struct job *job, uint64_t start, uint64_t end, struct xt_error *err)
{
	AUTO_FREE buffer scratch = { 0 };

	while (start < end) {
		size_t size = MIN(end - start, (uint64_t)COPY_BYTES);
		const uint8_t *bytes = mapped_file_read(&job->input, start, size, &scratch);
		ssize_t written = bytes ? write(job->output.fd, bytes, size) : -1;

		if (!bytes) {
			error_set(err, "%s: the file changed while it was read", job->input_path);
			break;
		}
		if (written < 0 && errno != EINTR) {
			error_set(err, "%s: %m", job->output_path);
			break;
		}
		start += MAX(written, 0);
	}
	return start == end;
}

static bool has_function(const struct catalog *catalog, const struct frame *frame)
{
	return frame->symbol_count > 0 &&
	       catalog->symbols.items[frame->first_symbol + frame->symbol_count - 1].function;
}

static void add_names(struct catalog *catalog, const struct symbol_search *search, struct symbolize_result *result)
{
	struct symbol_search strict = *search;
	size_t old_symbols = catalog->symbols.count;
	__auto_type recorded_notes = catalog->notes;

	/* Remarks about this search are for the user, not for the trace. */
	memset(&catalog->notes, 0, sizeof(catalog->notes));
	strict.needs_build_id = true;

	struct symbolizer *symbolizer = symbolizer_create(catalog, &strict);

	symbolizer_finish(symbolizer);
	symbolizer_destroy(symbolizer);
	vec_for(note, &catalog->notes)
		vec_push(&result->remarks, xstrdup(catalog_text(catalog, note->text)));
	vec_free(&catalog->notes);
	catalog->notes = recorded_notes;
	vec_for(frame, &catalog->frames) {
		result->frames += frame->module != 0;
		result->improved_frames += frame->symbol_count > 0 && frame->first_symbol >= old_symbols;
		result->unnamed_frames += frame->module != 0 && !has_function(catalog, frame);
	}
}

static bool write_names(struct job *job, const struct symbol_search *search, struct symbolize_result *result,
                        struct xt_error *err)
{
	struct trace_writer *trace = trace_writer_open(job->output.fd, job->outline.intact_bytes);
	struct catalog_writer writer;

	catalog_writer_init(&writer, &job->catalog, trace);
	catalog_writer_resume(&writer);
	add_names(&job->catalog, search, result);
	if (result->improved_frames > 0)
		catalog_writer_write(&writer, job->catalog.frames.count, job->outline.elapsed_ms);
	catalog_writer_destroy(&writer);

	int error = trace_writer_close(trace, false);

	return error == 0 || failure(err, "%s: %s", job->output_path, strerror(error));
}

bool symbolize_trace(const char *input, const char *output, const struct symbol_search *search,
                     struct symbolize_result *result, struct xt_error *err)
{
	struct job job = { .input_path = input, .output_path = output, .output.fd = -1 };

	*result = (struct symbolize_result){ 0 };
	catalog_init(&job.catalog);

	bool done = read_input(&job, err) && open_output(&job, err) &&
	            copy_input(&job, 0, job.outline.intact_bytes, err) && write_names(&job, search, result, err) &&
	            (!job.outline.is_closed || copy_input(&job, job.outline.intact_bytes, job.input.size, err)) &&
	            (staged_file_commit(&job.output) || failure(err, "%s: %m", output));

	staged_file_abandon(&job.output);
	if (job.output.fd >= 0 && close(job.output.fd) != 0 && done)
		done = failure(err, "%s: %m", output);
	if (!done && job.output_is_new)
		unlink(output);
	result->complete = job.outline.is_closed && !job.has_more && catalog_is_complete(&job.catalog);
	catalog_destroy(&job.catalog);
	mapped_file_close(&job.input);
	return done;
}

void symbolize_result_destroy(struct symbolize_result *result)
{
	vec_for(remark, &result->remarks)
		free(*remark);
	vec_free(&result->remarks);
}
