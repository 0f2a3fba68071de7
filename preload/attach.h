/* The shim's side of `xtrack --pid`: see common/protocol/attach_arguments.h. */
#pragma once
#include "common/protocol/attach_arguments.h"
#include "preload/shim.h"

/* Joins the recording. The thread may have been stopped anywhere, so this takes no lock of libc's or the loader's. */
void attach_run(struct attach_arguments *arguments);

/* From a hook of the allocator, while `shim.has_deferred_work`: does what needs such locks. Keeps errno. */
void attach_do_deferred_work(struct caller caller);
