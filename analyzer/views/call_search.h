/* Which calls match a text, and which lead to one that does. */
#pragma once
#include "analyzer/views/call_graph.h"

enum { MATCH_HERE = 1, MATCH_IN_CALLERS = 2, MATCH_IN_CALLEES = 4 };

struct call_search {
	uint8_t *marks;            /* one per call */
	struct call_group matched; /* the stacks that hold a match, each counted once */
};

/* Whether the text is part of the function's name or of its file's, whatever the case. "" matches nothing. */
bool frame_matches(const struct display_frame *frame, const char *text);

void call_search_init(struct call_search *search, const struct call_graph *graph, const char *text);
void call_search_destroy(struct call_search *search);
