/* The state of the terminal UI, and what a view may ask of it. */
#pragma once
#include "analyzer/model/budget.h"
#include "gui-tui/tui/list.h"
#include "gui-tui/tui/loader.h"
#include "gui-tui/tui/source.h"

struct app;
struct view;

struct view_ops {
	size_t state_size;
	/* Optional. Fills the view from the snapshot, before any other call once the snapshot, cost or order changes.
	 */
	void (*fill)(struct app *app, struct view *view);
	void (*draw)(struct app *app, struct view *view, struct rect area);
	/* Optional. Returns whether it took the action; if not, the focused list and then the app get it. */
	bool (*act)(struct app *app, struct view *view, enum action action);
	/* Optional, for a view without a list. */
	const struct list_row *(*selection)(struct view *view);
	/* Optional. Frees what its state holds. */
	void (*destroy)(struct view *view);
};

struct view_type {
	const char *name, *short_name;
	const struct view_ops *ops;
	int variant;             /* tells apart the views that share their ops */
	enum stage stage;        /* from which it can be shown */
	const char *sections[3]; /* for sections_ops: the keys of those that it shows; none for all */
};

extern const struct view_type view_types[VIEW_COUNT];
extern const struct view_ops summary_ops, tree_ops, calls_ops, flame_ops, chart_ops, sections_ops, help_ops;

struct view {
	const struct view_type *type;
	bool filled; /* if not, its rows point into a snapshot that may be gone */
	struct list list;
	struct list *focus; /* the list that keys go to; NULL for none */
	void *state;
};

/* What Esc goes back to. */
struct waypoint {
	enum view_id view;
	uint64_t pinned_key;
	struct filter filter;
};

#define AT_THE_END UINT64_MAX

struct app {
	struct report_options options; /* what is wanted; the snapshot's own say what is shown */
	struct filter first_filter;
	struct names texts; /* of app_text(), which filters and rows borrow */
	struct loader loader;
	struct snapshot *snapshot; /* NULL until the first reading ends */
	enum stage stage;          /* of the next reading */
	bool must_reload;
	bool is_following; /* the reading under way is only for what the trace has gained */
	bool paused, quitting;
	VEC(int) waiting_keys; /* typed before what they act on was read */

	struct view views[VIEW_COUNT];
	enum view_id current;
	enum metric metric;
	VEC(struct waypoint) history;
	struct idmap open[2]; /* by enum call_direction */

	uint64_t cursor_ms, mark_ms; /* in the charts */
	bool has_mark;
	int plot_columns; /* of the chart that was last drawn */

	char search[128];
	bool typing_search;
	struct call_search call_search; /* made when a tree needs it */

	struct source source;
	bool shows_source;
	char message[1024]; /* until the next key */
};

/* Takes over the terminal until the user quits. It borrows the lists of the options. */
bool app_run(const struct report_options *options, word_list source_folders, struct xt_error *err);

void app_handle_key(struct app *app, int key);
void app_handle_waiting_keys(struct app *app);
void app_draw(struct app *app);

static inline const struct report *app_report(const struct app *app)
{
	return &app->snapshot->report;
}

/* Whether the snapshot has what the view shows. */
bool app_can_show(const struct app *app, enum view_id id);

/* The view, filled if it can be shown. */
struct view *app_view(struct app *app, enum view_id id);
const struct list_row *app_selection(struct app *app);
void app_invalidate_views(struct app *app);

void app_say(struct app *app, const char *format, ...) PRINTF_LIKE(2);

/* A text that lives as long as the app. Equal ones have one address. */
const char *app_text(struct app *app, const char *format, ...) PRINTF_LIKE(2);

/* Leaves a waypoint, and shows the view. */
void app_go_to(struct app *app, enum view_id id);

/* Every view follows once the trace has been read again. */
void app_set_filter(struct app *app, const struct filter *filter);
void app_set_metric(struct app *app, enum metric metric);
const struct call_search *app_call_search(struct app *app);

/* Whether an unfinished trace is still being written. */
bool app_is_live(const struct app *app);

/* In view_tree.c and view_calls.c: jumps to the callers of a site, or of any function. */
void show_site_callers(struct app *app, const struct site *site);
void show_function_callers(struct app *app, const struct display_frame *where);
