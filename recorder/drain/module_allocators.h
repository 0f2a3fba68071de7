/* Has the allocators that are linked into a process's modules patched, and says which of them stay unseen. */
#pragma once
#include "recorder/drain/process_stream.h"

/* A RECORD_MODULE has been entered in the stream. Returns whether the shim is to offer an area. */
bool module_allocator_notice(struct process_stream *stream, const struct module_record *record);

/* Whether every process that loads the module must wait for that answer. */
bool module_allocator_needs_answer(const struct process_stream *stream, const struct stream_module *module);

/* False if the record is malformed. */
bool module_allocator_patch(struct process_stream *stream, const struct patch_area_record *offer);

/* Whether a mapping that this stack made is an allocator's. It may show that a stripped module has one. */
bool module_allocator_made_mapping(struct process_stream *stream, enum stack_id stack, uint64_t size);

/* Whether the executable's malloc has been dealt with here. */
bool module_allocators_cover_executable(const struct process_stream *stream);

/* Notes those that were never patched. */
void module_allocators_finish(struct process_stream *stream);

bool executable_has_allocator(pid_t pid);
