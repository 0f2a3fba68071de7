#include "gui-tui/tui/keys.h"

#include <curses.h>

#include "common/trace/metrics.h"
#include "gui-tui/tui/terminal.h"

#define IN(view) (1u << VIEW_##view)
#define CONTROL(letter) ((letter)&0x1f)

enum {
	EVERYWHERE = (1u << VIEW_COUNT) - 1,
	TABS = (1u << TAB_COUNT) - 1,
	TREES = IN(BOTTOM_UP) | IN(TOP_DOWN),
	CHARTS = IN(CONSUMED) | IN(ALLOCATIONS) | IN(TEMPORARY),
	OVERLAYS = EVERYWHERE & ~TABS,
	SECTIONS = IN(SIZES) | IN(RESIDENT) | IN(THREADS) | IN(NOTES),
	CODE = (TABS & ~IN(SIZES)) | IN(NOTES),
	TABLES = (TABS & ~IN(FLAME)) | SECTIONS,
	COSTS = IN(SUMMARY) | TREES | IN(CALLS) | IN(FLAME),
	ASCII_DELETE = 127,
};

/* clang-format off */
#define ENTER { { '\r', '\n', KEY_ENTER }, ACTION_ENTER }
#define BACK { { KEY_ESCAPE, KEY_BACKSPACE, ASCII_DELETE, '\b' }, ACTION_BACK }
#define SIDEWAYS { { KEY_LEFT, 'h' }, ACTION_LEFT }, { { KEY_RIGHT, 'l' }, ACTION_RIGHT }

const struct binding bindings[] = {
	{ .help = "Follow the memory" },
	{ "Enter", "on a site or band: its callers, in Bottom-Up", "callers",
	  IN(SUMMARY) | CHARTS | IN(RESIDENT) | IN(NOTES), { ENTER } },
	{ "Enter", "in a tree: expand or fold", "expand", TREES, { ENTER } },
	{ "Enter", "in Caller/Callee: go to that caller or callee", "go to", IN(CALLS), { ENTER } },
	{ "Enter", "in the flame graph: zoom in", "zoom", IN(FLAME), { ENTER } },
	{ "Enter", "in Sizes: select these sizes and show their callers", "callers", IN(SIZES), { ENTER } },
	{ "Enter", "in the list of threads: select this one", "select", IN(THREADS), { ENTER } },
	{ "Esc", "in the flame graph: zoom out", "zoom out", IN(FLAME), { BACK } },
	{ "Esc", "close this page", "close", OVERLAYS, { BACK } },
	{ "s", "show or hide the source around the selected line", "source", CODE, { { { 's' }, ACTION_SOURCE } } },
	{ "e", "open that line in $EDITOR", NULL, CODE, { { { 'e' }, ACTION_EDIT } } },
	{ "c", "the selected function in Caller/Callee", NULL, CODE, { { { 'c' }, ACTION_CALLERS } } },
	{ "m", "switch the cost: " METRIC_NAMES, "cost", COSTS, { { { 'm' }, ACTION_COST } } },

	{ .help = "Move" },
	{ "1..9 0", "go to a view", NULL, EVERYWHERE,
	  { { { '1', '2', '3', '4', '5', '6', '7', '8', '9', '0' }, ACTION_GO_TO_TAB } } },
	{ "Tab", "next view; with Shift, the one before", NULL, EVERYWHERE,
	  { { { '\t' }, ACTION_NEXT_TAB }, { { KEY_BTAB }, ACTION_PREVIOUS_TAB } } },
	{ "Esc Backspace", "go back: undo the last search, jump or selection", NULL, EVERYWHERE, { BACK } },
	{ "Up Down", "select a row (also k j)", NULL, EVERYWHERE,
	  { { { KEY_UP, 'k' }, ACTION_UP }, { { KEY_DOWN, 'j' }, ACTION_DOWN } } },
	{ "PgUp PgDn", "move by a page, or ten columns of a chart", NULL, EVERYWHERE,
	  { { { KEY_PPAGE, CONTROL('b') }, ACTION_PAGE_UP }, { { KEY_NPAGE, CONTROL('f') }, ACTION_PAGE_DOWN } } },
	{ "Home End", "go to the start or the end (also g G)", NULL, EVERYWHERE,
	  { { { KEY_HOME, 'g' }, ACTION_FIRST }, { { KEY_END, 'G' }, ACTION_LAST } } },
	{ "Left Right", "in a tree: fold and expand (also h l)", NULL, TREES, { SIDEWAYS } },
	{ "Left Right", "in the flame graph: the neighbouring box", NULL, IN(FLAME), { SIDEWAYS } },
	{ "Left Right", "in Caller/Callee: change pane", "pane", IN(CALLS), { SIDEWAYS } },
	{ "Left Right", "in sections: the previous or next table", "table", SECTIONS, { SIDEWAYS } },
	{ "Left Right", "in a chart: move through time", "time", CHARTS, { SIDEWAYS } },
	{ "+", "in a tree: expand along the heaviest path", "hot path", TREES, { { { '+', '*' }, ACTION_EXPAND_PATH } } },
	{ "-", "in a tree: fold everything", NULL, TREES, { { { '-' }, ACTION_FOLD_ALL } } },

	{ .help = "Select and sort" },
	{ "Space", "in a chart: start a time range, then end it", "range", CHARTS, { { { ' ', 'v' }, ACTION_MARK } } },
	{ "/", "search for a function or file", "search", TABLES | IN(FLAME), { { { '/' }, ACTION_SEARCH } } },
	{ "n N", "next and previous match", NULL, TABLES | IN(FLAME),
	  { { { 'n' }, ACTION_NEXT_MATCH }, { { 'N' }, ACTION_PREVIOUS_MATCH } } },
	{ "t", "select a thread or process", "threads", TABS | IN(THREADS), { { { 't' }, ACTION_THREADS } } },
	{ "< >", "sort by the column to the left or right", "sort", TABLES,
	  { { { '<', ',' }, ACTION_SORT_LEFT }, { { '>', '.' }, ACTION_SORT_RIGHT } } },
	{ "r", "reverse the order", NULL, TABLES, { { { 'r' }, ACTION_REVERSE } } },
	{ "M", "switch between the heap and mapped memory", NULL, TABS, { { { 'M' }, ACTION_LEDGER } } },
	{ "x", "drop the selected time range, thread and sizes", NULL, TABS, { { { 'x' }, ACTION_CLEAR_FILTERS } } },

	{ .help = "Other" },
	{ "p", "pause or resume following a growing trace", NULL, TABS, { { { 'p' }, ACTION_PAUSE } } },
	{ "i", "notes on this trace, and every section of the report", "notes", TABS | IN(NOTES), { { { 'i' }, ACTION_NOTES } } },
	{ "Ctrl-L", "redraw the screen", NULL, EVERYWHERE, { { { CONTROL('l') }, ACTION_REDRAW } } },
	{ "?", "this page", "help", EVERYWHERE, { { { '?', KEY_F(1) }, ACTION_HELP } } },
	{ "q", "quit", "quit", EVERYWHERE, { { { 'q', 'Q' }, ACTION_QUIT } } },
};
/* clang-format on */

const size_t binding_count = LENGTH(bindings);

static bool has_code(const struct key_meaning *meaning, int key)
{
	for (size_t i = 0; i < LENGTH(meaning->codes) && meaning->codes[i]; i++)
		if (meaning->codes[i] == key)
			return true;
	return false;
}

enum action action_of_key(int key, enum view_id view)
{
	for (const struct binding *binding = bindings; binding < bindings + binding_count; binding++)
		for (size_t i = 0; i < LENGTH(binding->meanings); i++)
			if (binding_applies(binding, view) && has_code(&binding->meanings[i], key))
				return binding->meanings[i].action;
	return ACTION_NONE;
}
