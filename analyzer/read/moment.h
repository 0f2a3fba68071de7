/* Reading a trace as if its recording had ended earlier. The replay stops by itself, and this deals with the rest. */
#pragma once
#include "analyzer/read/profile.h"

struct moment {
	uint64_t end_tick; /* the first whose events may be left out; UINT64_MAX if none are */
	uint32_t marks;    /* the events end once so many marks have passed */
};

/* A mark that the catalog lacks never comes. */
struct moment moment_find(const struct catalog *catalog, const struct time_bound *at);

/* Takes what came later out of a profile that has been read. Fails if there is no such mark. */
bool profile_end_at(struct profile *profile, const struct time_bound *at, const char *path, struct xt_error *err);
