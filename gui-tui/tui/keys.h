/* The one table of keys. Dispatch, the key bar and the help page all read it. */
#pragma once
#include "common/protocol/base.h"

enum view_id {
	VIEW_SUMMARY,
	VIEW_BOTTOM_UP,
	VIEW_TOP_DOWN,
	VIEW_CALLS,
	VIEW_FLAME,
	VIEW_CONSUMED,
	VIEW_ALLOCATIONS,
	VIEW_TEMPORARY,
	VIEW_SIZES,
	VIEW_RESIDENT,
	TAB_COUNT,
	/* These open over a tab, and close again. */
	VIEW_THREADS = TAB_COUNT,
	VIEW_NOTES,
	VIEW_HELP,
	VIEW_COUNT,
};

enum action {
	ACTION_NONE,
	ACTION_UP,
	ACTION_DOWN,
	ACTION_LEFT,
	ACTION_RIGHT,
	ACTION_PAGE_UP,
	ACTION_PAGE_DOWN,
	ACTION_FIRST,
	ACTION_LAST,
	ACTION_ENTER,
	ACTION_BACK,
	ACTION_EXPAND_PATH,
	ACTION_FOLD_ALL,
	ACTION_MARK,
	ACTION_CALLERS,
	ACTION_SOURCE,
	ACTION_EDIT,
	ACTION_COST,
	ACTION_SORT_LEFT,
	ACTION_SORT_RIGHT,
	ACTION_REVERSE,
	ACTION_SEARCH,
	ACTION_FIRST_MATCH, /* has no key: it follows the typing of a search */
	ACTION_NEXT_MATCH,
	ACTION_PREVIOUS_MATCH,
	ACTION_THREADS,
	ACTION_LEDGER,
	ACTION_CLEAR_FILTERS,
	ACTION_PAUSE,
	ACTION_GO_TO_TAB,
	ACTION_NEXT_TAB,
	ACTION_PREVIOUS_TAB,
	ACTION_NOTES,
	ACTION_HELP,
	ACTION_REDRAW,
	ACTION_QUIT,
};

static inline bool is_find(enum action action)
{
	return action == ACTION_FIRST_MATCH || action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH;
}

struct key_meaning {
	int codes[10];
	enum action action;
};

/* One line of the help page. A row without a label is a heading. */
struct binding {
	const char *label, *help;
	const char *word; /* for the key bar, which shows as many as fit, in this order; NULL to stay off it */
	unsigned views;   /* a bit for each view_id in which it works */
	struct key_meaning meanings[2];
};

extern const struct binding bindings[];
extern const size_t binding_count;

static inline bool binding_applies(const struct binding *binding, enum view_id view)
{
	return binding->views >> view & 1;
}

enum action action_of_key(int key, enum view_id view);
