/* Has a borrowed thread map the shim, unless it is there, and run it to join the recording. */
#pragma once
#include "recorder/attach/greeter.h"
#include "recorder/attach/installation.h"
#include "recorder/attach/ptracee.h"

enum outcome { NOT_YET, INJECTED, FAILED };

struct errand {
	struct ptracee *tracee;
	uint64_t entry;                          /* of a shim that is there already, or 0 */
	const struct installation *installation; /* otherwise */
	struct greeter *greeter;
	bool may_start_thread;
	const char *obstacle; /* out, with NOT_YET: to follow "thread 123 " */
};

/* The thread is released afterwards, or left to restore itself. After NOT_YET, read the atlas again. */
enum outcome errand_run(struct errand *errand, struct xt_error *err);
