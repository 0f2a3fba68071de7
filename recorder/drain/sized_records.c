#include "recorder/drain/sized_records.h"

#include <string.h>

#include "common/protocol/kernel_call.h"
#include "common/protocol/limits.h"
#include "recorder/drain/collected_blocks.h"
#include "recorder/drain/exec_events.h"
#include "recorder/drain/module_allocators.h"
#include "recorder/drain/module_files.h"
#include "recorder/drain/range_events.h"

/* A private copy, followed by a NUL. */
struct payload {
	size_t size;
	union {
		char text[RECORD_MAX_PAYLOAD_BYTES + sizeof(uint64_t)];
		uint64_t words[RECORD_MAX_PAYLOAD_BYTES / sizeof(uint64_t) + 1];
		struct thread_record thread;
		struct thread_name_record name;
		struct module_record module;
		struct export_record export;
		struct range_record range;
		struct kernel_record kernel;
		struct exit_record exit;
		struct patch_area_record patch_area;
		struct named_frame_record named_frame;
	};
};

static struct catalog *catalog_of(struct process_stream *stream)
{
	return &stream->recording->catalog;
}

static name_id intern_text(struct process_stream *stream, const struct payload *payload)
{
	return names_intern_bytes(&catalog_of(stream)->names, payload->text, MIN(payload->size, LIMIT_NAME_BYTES));
}

static bool on_thread(struct process_stream *stream, struct ring_state *ring, const struct payload *payload)
{
	struct catalog *catalog = catalog_of(stream);

	if (payload->thread.first_ring >= stream->rings.count || payload->thread.tid >= INT32_MAX ||
	    catalog->threads.count >= LIMIT_TABLE_ENTRIES)
		return false;
	ring->first = stream->rings.items[payload->thread.first_ring];
	if (ring->first != ring && ring->first->thread != NO_THREAD &&
	    catalog->threads.items[ring->first->thread].tid == payload->thread.tid) {
		ring->thread = ring->first->thread;
		return true;
	}
	ring->first = ring;
	ring->thread = catalog->threads.count;
	ring->last_blocks = (struct last_blocks){ 0 };
	ring->last_mapping = 0;
	ring->stack_address = payload->thread.stack_address;
	vec_push(&catalog->threads, (struct thread){ .process = stream->process, .tid = payload->thread.tid });
	return true;
}

static void on_thread_name(struct process_stream *stream, const struct payload *payload)
{
	struct catalog *catalog = catalog_of(stream);
	enum thread_id thread =
		payload->name.ring < stream->rings.count ? stream->rings.items[payload->name.ring]->thread : NO_THREAD;

	if (thread != NO_THREAD) {
		catalog->threads.items[thread].name =
			names_intern_bytes(&catalog->names, payload->name.name, THREAD_NAME_BYTES);
		vec_push(&stream->recording->catalog_writer.changed_threads, thread);
	}
}

static bool on_module(struct process_stream *stream, struct ring_state *ring, const struct payload *payload)
{
	const struct module_record *record = &payload->module;
	bool needs_exports = false;

	if (record->id == 0 || record->id >= NAMED_FRAME_MODULE || record->build_id_bytes > sizeof(record->build_id))
		return false;
	vec_extend(&stream->modules, record->id + 1);
	struct stream_module *module = &stream->modules.items[record->id];
	/* Two threads may announce it at once. But one that was unloaded may come back, unpatched, to the same place.
	 */
	bool is_repeated = module->announced && module->key_offset == record->salt - record->bias &&
	                   module->unloads == record->unloads;

	if (!is_repeated)
		*module = (struct stream_module){
			.key_offset = record->salt - record->bias,
			.bias = record->bias,
			.mapped_address = record->mapped_address,
			.unloads = record->unloads,
			.module = record->is_shim
			                  ? 0
			                  : module_files_adopt(stream->recording, stream->pid, record, &needs_exports),
			.announced = true,
			.is_shim = record->is_shim,
			.is_executable = record->is_executable,
		};
	if (module_allocator_notice(stream, record))
		atomic_store(&ring->reader.ring->area_wanted, record->id);
	if (stream->recording->control && !record->is_shim && !module_allocator_needs_answer(stream, module))
		stream->recording->control->known_modules[record->salt % KNOWN_MODULE_SLOTS] = record->salt;
	if (needs_exports)
		atomic_store(&ring->reader.ring->exports_wanted, record->id);
	return true;
}

static bool on_export(struct process_stream *stream, const struct payload *payload)
{
	const struct export_record *record = &payload->export;
	uint32_t module = record->module < stream->modules.count ? stream->modules.items[record->module].module : 0;

	if (module != 0 && stream->recording->symbolizer)
		symbolizer_give_export(stream->recording->symbolizer, module, record->offset, record->size,
		                       record->name);
	return module != 0;
}

static bool on_kernel(struct process_stream *stream, struct ring_state *ring, const struct payload *payload)
{
	const struct kernel_record *record = &payload->kernel;
	struct kernel_sample sample = { .thread = ring->thread, .call = record->call, .count = 1 };

	if (ring->thread == NO_THREAD || record->call >= KERNEL_CALL_COUNT ||
	    !process_stream_find_stack(stream, record->stack_hash, &sample.stack))
		return false;
	sample.bytes = MIN(record->bytes, LIMIT_BLOCK_BYTES);
	sample.tick = stream->recording->tick;
	sample.marks = catalog_of(stream)->marks.count;
	samples_writer_add_kernel(&stream->recording->samples, sample);
	return true;
}

static void on_bypassed(struct process_stream *stream, const struct payload *payload)
{
	const char *command =
		catalog_text(catalog_of(stream), catalog_of(stream)->processes.items[stream->process].command);

	if (payload->size == 0 && module_allocators_cover_executable(stream))
		return;
	stream->has_unseen_calls = true;
	if (payload->size > 0)
		recording_note(stream->recording, NOTE_INCOMPLETE,
		               "%.200s comes before xtrack's library in LD_PRELOAD, so its allocations cannot be "
		               "traced. Put it after.",
		               payload->text);
	else
		recording_note(stream->recording, stream->process == 0 ? NOTE_INCOMPLETE : NOTE_WARNING,
		               "%.*s defines its own malloc, whose allocations cannot be traced. Link the allocator as "
		               "a shared library, or report its blocks through xtrack.h.",
		               (int)strcspn(command, " "), command);
}

static void on_unpatched(struct process_stream *stream, const struct payload *payload)
{
	recording_note(stream->recording, NOTE_INCOMPLETE,
	               "Calls to %.300s are missing, since that code could not be patched safely. Blocks that they "
	               "freed look leaked. Start the program under xtrack instead.",
	               payload->text);
}

static void on_paused(struct process_stream *stream)
{
	if (!stream->has_paused)
		recording_note(stream->recording, NOTE_INFO,
		               "The program paused the recording: what it allocated meanwhile is left out.");
	stream->has_paused = true;
}

static void on_suppressions(struct process_stream *stream, const struct payload *payload)
{
	struct catalog *catalog = catalog_of(stream);
	size_t known_names = names_count(&catalog->names);
	name_id text = intern_text(stream, payload);

	if (text >= known_names)
		vec_push(&catalog->suppressions, text);
	if (payload->size > LIMIT_NAME_BYTES)
		recording_note(stream->recording, NOTE_WARNING, "The program's own suppressions were cut at 16 KiB.");
}

static void on_unwinder_problem(struct process_stream *stream, const struct payload *payload)
{
	recording_note(stream->recording, HAVE_CACHED_UNWINDER ? NOTE_WARNING : NOTE_INCOMPLETE, "%.200s, so %s.",
	               payload->text,
	               HAVE_CACHED_UNWINDER ? "the cached unwinder was used alone" : "stacks have one frame");
	stream->recording->libunwind_failed = true;
}

static const size_t min_sizes[RECORD_TAG_COUNT] = {
	[RECORD_THREAD] = sizeof(struct thread_record),
	[RECORD_THREAD_NAME] = sizeof(struct thread_name_record),
	[RECORD_MODULE] = offsetof(struct module_record, path),
	[RECORD_EXPORT] = sizeof(struct export_record),
	[RECORD_RANGE] = sizeof(struct range_record),
	[RECORD_KERNEL] = sizeof(struct kernel_record),
	[RECORD_OWN_MEMORY] = 2 * sizeof(uint64_t),
	[RECORD_EXIT] = sizeof(struct exit_record),
	[RECORD_NAMED_FRAME] = offsetof(struct named_frame_record, texts),
	[RECORD_PATCH_AREA] = sizeof(struct patch_area_record),
	[RECORD_EXEC] = sizeof(uint64_t),
};

/* Returns false if the record is malformed. */
static bool apply(struct process_stream *stream, struct ring_state *ring, unsigned tag, const struct payload *payload)
{
	struct recording *recording = stream->recording;

	switch (tag) {
	case RECORD_THREAD:
		return on_thread(stream, ring, payload);
	case RECORD_MODULE:
		return on_module(stream, ring, payload);
	case RECORD_EXPORT:
		return on_export(stream, payload);
	case RECORD_RANGE:
		return ring->thread != NO_THREAD && range_event_apply(stream, ring, &payload->range);
	case RECORD_KERNEL:
		return on_kernel(stream, ring, payload);
	case RECORD_NAMED_FRAME:
		return stack_table_name_frame(recording, &payload->named_frame, payload->size);
	case RECORD_PATCH_AREA:
		return module_allocator_patch(stream, &payload->patch_area);
	case RECORD_SURVIVORS:
		collected_blocks_keep(stream, payload->words, payload->size / sizeof(*payload->words));
		break;
	case RECORD_COLLECTED:
		collected_blocks_free(stream);
		break;
	case RECORD_UNKNOWN_PYTHON:
		recording_note(
			recording, NOTE_WARNING,
			"Stacks have the interpreter's frames and no Python lines: this Python is not a release of "
			"CPython from 3.9 to 3.14. --native-only silences this.");
		break;
	case RECORD_THREAD_NAME:
		on_thread_name(stream, payload);
		break;
	case RECORD_OWN_MEMORY:
		if (payload->words[0] < payload->words[1] && stream->own_memory.count < RING_MAX_COUNT)
			vec_push(&stream->own_memory, (struct address_range){ payload->words[0], payload->words[1] });
		break;
	case RECORD_EXIT:
		stream->announced_exit = true;
		stream->exit = payload->exit;
		stream->exiting_ring = ring;
		break;
	case RECORD_SEEN_FROM_START:
		stream->is_seen_from_start = !recording->catalog.windowed;
		vec_free(&stream->recent_frees);
		break;
	case RECORD_STOP:
		stream->stopped = true;
		break;
	case RECORD_STACKS_RESTART:
		break;
	case RECORD_UNWINDERS_DIFFER:
		recording->unwinder_differences++;
		break;
	case RECORD_TUNABLES:
		tunable_report_update(&recording->tunables, &recording->catalog, stream->process, payload->text,
		                      payload->size);
		break;
	case RECORD_ALLOCATOR:
		if (payload->size == 0 && recording->catalog.processes.items[stream->process].allocator)
			break;
		recording_edit_process(recording, stream->process)->allocator =
			payload->size ? intern_text(stream, payload)
				      : names_intern(&recording->catalog.names, "the executable");
		break;
	case RECORD_BYPASSED:
		on_bypassed(stream, payload);
		break;
	case RECORD_UNPATCHED:
		stream->has_unseen_calls = true;
		on_unpatched(stream, payload);
		break;
	case RECORD_MARK:
		recording_mark(recording, stream->process, intern_text(stream, payload));
		break;
	case RECORD_PAUSED:
		on_paused(stream);
		break;
	case RECORD_SUPPRESSIONS:
		on_suppressions(stream, payload);
		break;
	case RECORD_UNWINDER_PROBLEM:
		on_unwinder_problem(stream, payload);
		break;
	case RECORD_EXEC:
		exec_events_begin(stream, ring, payload->text + sizeof(uint64_t), payload->words[0] != 0);
		break;
	case RECORD_EXEC_FAILED:
		exec_events_cancel(ring);
		break;
	default:
		return false;
	}
	return true;
}

bool sized_record_apply(struct process_stream *stream, struct ring_state *ring, struct record record)
{
	if (record.tag == RECORD_STACK)
		return stack_table_define(stream, record.body, record.operand / sizeof(uint64_t));
	if (record.tag >= RECORD_TAG_COUNT || record.operand > RECORD_MAX_PAYLOAD_BYTES ||
	    record.operand < min_sizes[record.tag])
		return process_stream_reject(stream, "a record is malformed");

	struct payload payload;

	payload.size = record.operand;
	for (size_t word = 0; word * sizeof(uint64_t) < payload.size; word++)
		payload.words[word] = record.body[word];
	payload.text[payload.size] = '\0';
	stream->record_count++;
	return apply(stream, ring, record.tag, &payload) || process_stream_reject(stream, "a record is malformed");
}
