#include "analyzer/views/call_search.h"

#include <string.h>

bool frame_matches(const struct display_frame *frame, const char *text)
{
	return *text && (strcasestr(frame->function, text) || strcasestr(basename(frame->file), text));
}

void call_search_init(struct call_search *search, const struct call_graph *graph, const char *text)
{
	const struct call *calls = graph->calls.items;
	AUTO_FREE bool *place_matches = xcalloc(graph->places.count, sizeof(bool));
	uint8_t *marks = xcalloc(graph->calls.count, sizeof(uint8_t));

	*search = (struct call_search){ .marks = marks };
	for (size_t place = 1; place < graph->places.count; place++)
		place_matches[place] = frame_matches(&graph->places.items[place], text);
	for (size_t call = 1; call < graph->calls.count; call++) {
		marks[call] = (marks[calls[call].parent] ? MATCH_IN_CALLERS : 0) |
		              (place_matches[calls[call].place] ? MATCH_HERE : 0);
		if (marks[call] == MATCH_HERE) {
			struct call_costs total = call_total(graph, call);

			call_group_add(&search->matched, calls[call].place, &total);
		}
	}
	for (size_t call = graph->calls.count - 1; call > 0; call--)
		if (marks[call] & (MATCH_HERE | MATCH_IN_CALLEES))
			marks[calls[call].parent] |= MATCH_IN_CALLEES;
}

void call_search_destroy(struct call_search *search)
{
	free(search->marks);
	*search = (struct call_search){ 0 };
}
