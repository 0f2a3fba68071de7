/* What each process's stacks held through its life, which is what growth is judged by. */
#pragma once
#include "common/base/idmap.h"
#include "common/base/memory.h"
#include "common/trace/ids.h"

enum { HISTORY_POINTS = 32, HISTORY_MIN_POINTS = 4, HISTORY_MAX_STACKS = 1024 };

struct history_point {
	uint64_t time_ms;    /* the end of a tick in which the process had an event */
	uint64_t busy_ticks; /* how many such ticks it has had */
	int64_t allocations; /* since it began */
};

/* The points are spread evenly over the busy ticks, so that idle time costs none. The last is at its last event. */
struct history {
	enum process_id process;
	VEC(struct history_point) points;
	VEC(enum stack_id) stacks; /* those whose live bytes moved most */
	VEC(int64_t) live_bytes;   /* for each stack in turn, one for each point */
};

void history_destroy(struct history *history);

/* A history in the making. Zeroed, it is empty. */
struct history_builder {
	struct history history; /* each stack has room for HISTORY_POINTS */
	struct idmap row_of_stack;
	unsigned doublings; /* of the distance between points */
};

/* `class_count` is what a point costs, and spaces the points of a process with very many. */
bool history_point_is_due(const struct history_builder *builder, struct history_point now, uint64_t tick_ms,
                          size_t class_count);

/* Begins a point, which then takes each stack's live bytes once. */
void history_add_point(struct history_builder *builder, struct history_point point);
void history_set_live_bytes(struct history_builder *builder, enum stack_id stack, int64_t bytes, int64_t process_bytes);

/* Empties the builder. The result has no stacks if there is nothing to tell. */
struct history history_finish(struct history_builder *builder, size_t max_stacks);
