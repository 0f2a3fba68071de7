/* The main loop: read the trace in the background, draw, and take keys. */
#include "gui-tui/tui/app.h"

#include <unistd.h>

#include "gui-tui/tui/terminal.h"

enum { BUSY_TICK_MS = 100, IDLE_TICK_MS = 250 };

const struct view_type view_types[VIEW_COUNT] = {
	[VIEW_SUMMARY] = { "Summary", "Sum", &summary_ops, 0, .stage = STAGE_GLANCE },
	[VIEW_BOTTOM_UP] = { "Bottom-Up", "Up", &tree_ops, CALLS_BOTTOM_UP, .stage = STAGE_CALLS },
	[VIEW_TOP_DOWN] = { "Top-Down", "Down", &tree_ops, CALLS_TOP_DOWN, .stage = STAGE_CALLS },
	[VIEW_CALLS] = { "Caller/Callee", "Calls", &calls_ops, 0, .stage = STAGE_CALLS },
	[VIEW_FLAME] = { "Flame Graph", "Flame", &flame_ops, 0, .stage = STAGE_CALLS },
	[VIEW_CONSUMED] = { "Consumed", "Heap", &chart_ops, CHART_CONSUMED, .stage = STAGE_GLANCE },
	[VIEW_ALLOCATIONS] = { "Allocations", "Allocs", &chart_ops, CHART_ALLOCATIONS, .stage = STAGE_FULL },
	[VIEW_TEMPORARY] = { "Temporary", "Temp", &chart_ops, CHART_TEMPORARY, .stage = STAGE_FULL },
	[VIEW_SIZES] = { "Sizes", "Sizes", &sections_ops, 0, STAGE_GLANCE, { "sizes", "lifetimes", "site_lifetimes" } },
	[VIEW_RESIDENT] = { "Resident", "RSS", &sections_ops, 0, STAGE_GLANCE, { "resident" } },
	[VIEW_THREADS] = { "Threads and processes", NULL, &sections_ops, 0, STAGE_GLANCE, { "processes", "threads" } },
	[VIEW_NOTES] = { "Notes and all sections", NULL, &sections_ops, 0, STAGE_GLANCE, { NULL } },
	[VIEW_HELP] = { "Keys", NULL, &help_ops, 0, .stage = STAGE_GLANCE },
};

bool app_can_show(const struct app *app, enum view_id id)
{
	return app->snapshot && app->snapshot->stage >= view_types[id].stage;
}

struct view *app_view(struct app *app, enum view_id id)
{
	struct view *view = &app->views[id];

	if (!view->filled && app_can_show(app, id)) {
		view->filled = true;
		if (view->type->ops->fill)
			view->type->ops->fill(app, view);
	}
	return view;
}

const struct list_row *app_selection(struct app *app)
{
	struct view *view = app_view(app, app->current);

	if (!view->filled)
		return NULL;
	if (view->type->ops->selection)
		return view->type->ops->selection(view);
	return view->focus ? list_selection(view->focus) : NULL;
}

void app_invalidate_views(struct app *app)
{
	for (struct view *view = app->views; view < app->views + VIEW_COUNT; view++)
		view->filled = false;
}

void app_say(struct app *app, const char *format, ...)
{
	FORMAT_ARGUMENTS(app->message, format);
}

const char *app_text(struct app *app, const char *format, ...)
{
	char text[4096];

	FORMAT_ARGUMENTS(text, format);
	return names_text(&app->texts, names_intern(&app->texts, text));
}

bool app_is_live(const struct app *app)
{
	return app->snapshot && app_report(app)->profile.unfinished && traces_are_fresh(&app->options);
}

/* The first cost, in the order of the columns, that has anything to show. */
static enum metric first_telling_metric(const struct report *report)
{
	for (int i = 0; i < METRIC_COUNT; i++)
		vec_for(site, &report->sites)
			if ((*site)->costs.metric[metrics_in_column_order[i]] != 0)
				return metrics_in_column_order[i];
	return METRIC_PEAK;
}

static void adopt(struct app *app, struct snapshot *snapshot)
{
	if (!app->snapshot)
		app->metric = first_telling_metric(&snapshot->report);
	call_search_destroy(&app->call_search);
	snapshot_free(app->snapshot);
	app->snapshot = snapshot;
	app_invalidate_views(app);
	if (snapshot->stage < STAGE_FULL) {
		/* Without a summary, a stage in between would take a replay of its own. */
		app->stage = snapshot->report.profile.unfinished ? STAGE_FULL : snapshot->stage + 1;
		app->must_reload = true;
	}
	app_handle_waiting_keys(app);
}

/* What is on the screen stays, and so does the selection that it was made with. */
static void keep_old_snapshot(struct app *app, const struct xt_error *err)
{
	app_say(app, "%s", err->text);
	app->waiting_keys.count = 0;
	if (app->must_reload)
		return;
	app->options.request.filter = app_report(app)->options.request.filter;
	app->options.ledger = app_report(app)->options.ledger;
}

/* Fails only while there is nothing to show. */
static bool keep_reading(struct app *app, struct xt_error *err)
{
	struct snapshot *snapshot;

	if (loader_finish(&app->loader, &snapshot)) {
		*err = app->loader.err;
		if (snapshot)
			adopt(app, snapshot);
		else if (app->snapshot)
			keep_old_snapshot(app, err);
		else
			return false;
	}

	bool follows = app->snapshot && app_report(app)->profile.unfinished && !app->paused;

	if (app->loader.busy || !(app->must_reload || (follows && loader_is_due(&app->loader, &app->options))))
		return true;
	app->is_following = !app->must_reload;
	app->must_reload = false;
	if (loader_start(&app->loader, &app->options, app->stage, app->open, err))
		return true;
	if (app->snapshot)
		keep_old_snapshot(app, err);
	return app->snapshot;
}

static bool run_loop(struct app *app, struct xt_error *err)
{
	for (int key = 0; !app->quitting && key != KEY_HUNG_UP;) {
		bool was_busy = app->loader.busy;

		if (!keep_reading(app, err))
			return false;
		if (key != KEY_NONE || was_busy || app_report(app)->profile.unfinished)
			app_draw(app);
		key = terminal_next_key(app->loader.done_fd, app->loader.busy ? BUSY_TICK_MS : IDLE_TICK_MS);
		if (key >= 0)
			app_handle_key(app, key);
	}
	return true;
}

static void app_destroy(struct app *app)
{
	for (struct view *view = app->views; view < app->views + VIEW_COUNT; view++) {
		if (view->type->ops->destroy)
			view->type->ops->destroy(view);
		vec_free(&view->list.rows);
		free(view->state);
	}
	for (size_t tree = 0; tree < LENGTH(app->open); tree++)
		idmap_destroy(&app->open[tree]);
	call_search_destroy(&app->call_search);
	source_forget(&app->source);
	snapshot_free(app->snapshot);
	vec_free(&app->history);
	vec_free(&app->waiting_keys);
	names_destroy(&app->texts);
}

bool app_run(const struct report_options *options, word_list source_folders, struct xt_error *err)
{
	struct app app = {
		.options = *options,
		.first_filter = options->request.filter,
		.source.folders = source_folders,
		.cursor_ms = AT_THE_END,
		.must_reload = true,
	};

	if (!loader_init(&app.loader, options, err) || !terminal_open(err))
		return false;
	app.stage = traces_may_have_summary(options) ? STAGE_GLANCE : STAGE_FULL;
	theme_init();
	for (enum view_id id = 0; id < VIEW_COUNT; id++) {
		app.views[id].type = &view_types[id];
		app.views[id].state = xcalloc(1, view_types[id].ops->state_size);
	}

	bool ran = run_loop(&app, err);

	terminal_close();
	/* A reading cannot be stopped, and quitting does not wait for one. */
	if (app.loader.busy)
		_exit(0);
	app_destroy(&app);
	return ran;
}
