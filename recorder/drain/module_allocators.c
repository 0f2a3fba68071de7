#include "recorder/drain/module_allocators.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "recorder/attach/allocator_patch.h"
#include "recorder/drain/module_files.h"
#include "recorder/log.h"

/* No allocator takes less from the kernel at once. */
enum { MIN_ALLOCATOR_MAPPING_BYTES = 64 << 10 };

static struct module_allocator *allocator_of(const struct process_stream *stream, const struct stream_module *module)
{
	vec_extend(&stream->recording->allocators, module->module + 1);
	return &stream->recording->allocators.items[module->module];
}

static const char *name_of(const struct process_stream *stream, const struct stream_module *module)
{
	const struct catalog *catalog = &stream->recording->catalog;

	return basename(catalog_text(catalog, catalog->modules.items[module->module].path));
}

static void note_unseen(struct process_stream *stream, struct stream_module *module, enum allocator_family family,
                        const char *cause)
{
	bool is_own = family == FAMILY_OWN;

	module->patching = PATCHING_FAILED;
	stream->has_unseen_calls = true;
	recording_note(
		stream->recording, stream->process == 0 ? NOTE_INCOMPLETE : NOTE_WARNING,
		"%.200s %s %s%s, whose allocations cannot be traced: %s. Link the allocator as a shared library, or "
		"report its blocks through xtrack.h.",
		name_of(stream, module), is_own ? "defines" : "has", allocator_family_name(family),
		is_own ? "" : " linked in", cause);
}

/* Returns whether the module has one. */
static bool look_for_stripped_allocator(struct process_stream *stream, struct stream_module *module)
{
	struct module_allocator *known = allocator_of(stream, module);

	if (!known->found.is_stripped || known->found.is_python)
		return false;
	if (!known->has_read_messages) {
		AUTO_CLOSE int fd = module_files_reopen(stream->recording, stream->pid, module);

		known->by_messages = fd >= 0 ? allocator_family_by_messages(fd) : FAMILY_NONE;
		known->has_read_messages = fd >= 0;
	}
	if (known->by_messages && module->patching != PATCHING_FAILED)
		note_unseen(stream, module, known->by_messages, "its symbols are stripped, so keep them in the build");
	return known->by_messages;
}

static void note_patched(struct process_stream *stream, struct stream_module *module)
{
	struct recording *recording = stream->recording;
	enum allocator_family family = allocator_of(stream, module)->found.family;

	module->patching = PATCHING_DONE;
	/* The leak check must know every block, and which memory is the allocator's. */
	stream->has_unseen_calls |= family < FAMILY_JEMALLOC || family == FAMILY_BOEHM || module->was_running;
	if (module->is_executable && family != FAMILY_BOEHM) {
		AUTO_FREE char *name = xasprintf("%s in the executable",
		                                 family == FAMILY_OWN ? "malloc" : allocator_family_name(family));

		recording_edit_process(recording, stream->process)->allocator =
			names_intern(&recording->catalog.names, name);
	}
	if (family == FAMILY_OWN && !look_for_stripped_allocator(stream, module))
		recording_note(
			recording, NOTE_INFO,
			"%.200s has a malloc of its own, which is traced. Calls that the compiler inlined are not.",
			name_of(stream, module));
	else if (module->was_running && family != FAMILY_OWN && !recording->catalog.windowed)
		recording_note(
			recording, NOTE_INFO,
			"%.200s has %s linked in, which is traced from its first call to the kernel or to malloc on. "
			"The block that it was allocating then is left out.",
			name_of(stream, module), allocator_family_name(family));
}

bool module_allocator_needs_answer(const struct process_stream *stream, const struct stream_module *module)
{
	enum allocator_family family = allocator_of(stream, module)->found.family;

	/* The first libc is never patched, and any other waits in any case. */
	return family != FAMILY_NONE && family != FAMILY_GLIBC;
}

bool module_allocator_notice(struct process_stream *stream, const struct module_record *record)
{
	struct stream_module *module = &stream->modules.items[record->id];
	struct module_allocator *known = allocator_of(stream, module);

	module->may_hide_allocator = record->may_hide_allocator && module->module != 0;
	if (!module->may_hide_allocator || module->patching != PATCHING_NONE)
		return module->patching == PATCHING_WANTED;
	if (!known->is_inspected) {
		AUTO_CLOSE int fd = module_files_reopen(stream->recording, stream->pid, module);

		if (fd >= 0)
			linked_allocator_find(&known->found, fd, record->is_executable);
		known->is_inspected = fd >= 0;
	}
	if (known->found.family == FAMILY_NONE)
		return false;
	if (known->found.inlined_into[0]) {
		AUTO_FREE char *cause =
			xasprintf("the compiler inlined it into %s, so build the allocator without -flto",
		                  known->found.inlined_into);

		note_unseen(stream, module, known->found.family, cause);
		return false;
	}
	module->was_running = record->is_running && !(record->is_patched && record->is_executable);
	module->patching = PATCHING_WANTED;
	if (record->is_patched)
		note_patched(stream, module);
	return !record->is_patched;
}

bool module_allocator_patch(struct process_stream *stream, const struct patch_area_record *offer)
{
	struct xt_error err;

	if (offer->module >= stream->modules.count || !stream->modules.items[offer->module].announced)
		return false;
	struct stream_module *module = &stream->modules.items[offer->module];
	const struct linked_allocator *allocator = &allocator_of(stream, module)->found;

	if (module->patching != PATCHING_WANTED)
		return true;
	log_debug("process %d: patching %zu entry points of %s in %s", stream->pid, allocator->entries.count,
	          allocator_family_name(allocator->family), name_of(stream, module));
	if (allocator_patch(stream->pid, allocator, module->bias, offer, &err))
		note_patched(stream, module);
	else
		note_unseen(stream, module, allocator->family, err.text);
	return true;
}

bool module_allocator_made_mapping(struct process_stream *stream, enum stack_id stack, uint64_t size)
{
	const struct frame *frame = catalog_frame_of(&stream->recording->catalog, stack);
	uint64_t offset = frame->offset;
	struct stream_module *module = NULL;

	vec_for(each, &stream->modules)
		if (each->module == frame->module && each->may_hide_allocator)
			module = each;
	if (!module)
		return false;
	const struct linked_allocator *allocator = &allocator_of(stream, module)->found;

	if (allocator->family == FAMILY_NONE && size >= MIN_ALLOCATOR_MAPPING_BYTES)
		look_for_stripped_allocator(stream, module);
	if (module->patching != PATCHING_DONE)
		return false;
	vec_for(code, &allocator->mapping_code)
		if (address_range_holds(*code, offset))
			return true;
	/* Such a library exports the allocator, and is nothing else. */
	return allocator->is_stripped && !module->is_executable;
}

bool module_allocators_cover_executable(const struct process_stream *stream)
{
	vec_for(module, &stream->modules)
		if (module->is_executable && module->patching != PATCHING_NONE)
			return true;
	return false;
}

void module_allocators_finish(struct process_stream *stream)
{
	vec_for(module, &stream->modules)
		if (module->patching == PATCHING_WANTED)
			note_unseen(stream, module, allocator_of(stream, module)->found.family,
			            "it did not wait to be patched");
}

bool executable_has_allocator(pid_t pid)
{
	AUTO_CLOSE int fd = reopen_regular_file(procfs_open(pid, "exe", O_PATH));
	struct linked_allocator allocator = { 0 };

	if (fd >= 0)
		linked_allocator_find(&allocator, fd, true);
	linked_allocator_destroy(&allocator);
	return allocator.family != FAMILY_NONE;
}
