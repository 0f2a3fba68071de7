/* Decides whether a stopped thread may be borrowed. It will take no lock, so that is nearly anywhere. */
#pragma once
#include "recorder/attach/stopped_thread.h"

struct verdict {
	const char *obstacle;   /* NULL if it may; otherwise what the thread is doing, to follow "thread 123 " */
	struct frame_room room; /* if it may */
};

struct verdict safe_point_judge(const struct stopped_thread *stopped, const struct target_map *map);
