/* Keeps up with a trace or a rotating set that is being recorded, and with whatever takes its name later. */
#pragma once
#include "analyzer/read/run_reader.h"

/* Zeroed but for the first three, it is ready. */
struct follower {
	const char *name;
	struct load_request request;
	bool is_bounded; /* it starts again from the newest file when it holds much that is past */
	struct run_reader *reader;
	uint64_t number;   /* of the set's file that it is in; 0 for a whole trace */
	uint64_t restarts; /* each time, all counts have begun anew */
	uint64_t inode;    /* of a whole trace */
};

/* Reads what is new. */
bool follower_update(struct follower *follower, struct xt_error *err);

/* The same, and fills an empty profile. The caller destroys that either way. */
bool follower_load(struct follower *follower, struct profile *profile, struct xt_error *err);

void follower_destroy(struct follower *follower);
