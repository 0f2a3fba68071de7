/* Resident: the parts of the RSS, above the reasons, the sites that pin pages, or the mapped files. */
#include <string.h>

#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/page.h"
#include "gui-tui/tui/rows.h"

enum pane { PANE_WHY, PANE_PINNING, PANE_FILES, PANE_COUNT };

enum { LABEL_WIDTH = 8, FIELD_AT_PEAK = FIELD_SELF, FIELD_AT_END = FIELD_AMOUNT };

/* The parts are in the view's own table. */
struct resident_view {
	enum pane pane;
	struct scroll why;
	struct table pinning, files;
};

static void add_moment_columns(struct table *table, bool is_change)
{
	table_add_column(table, (struct column){ "At peak", COLUMN_BYTES, FIELD_AT_PEAK, .is_change = is_change });
	table_add_column(table, (struct column){ "At end", COLUMN_BYTES, FIELD_AT_END, .is_change = is_change });
}

static int field_of(enum resident_moment moment)
{
	return moment == MOMENT_PEAK ? FIELD_AT_PEAK : FIELD_AT_END;
}

static int64_t part_bytes(const struct resident_split *split, enum resident_moment moment, enum resident_part part)
{
	return split->at[moment] ? (int64_t)split->at[moment]->part_bytes[part] : 0;
}

static void finish(struct table *table, int sort_field)
{
	table_sort_by(table, sort_field, sort_field);
	table_sort(table, &table->rows);
	table_finish(table);
}

static void fill_parts(struct table *table, const struct resident_section *section)
{
	bool is_change = section->before.process;

	table_clear(table, section->absence);
	add_moment_columns(table, is_change);
	table_add_column(table, (struct column){ "Part", COLUMN_LABEL, .field = FIELD_ORDER });
	if (!is_change)
		table_add_column(table,
		                 (struct column){ section->focus == MOMENT_PEAK ? "Share at peak" : "Share at end",
		                                  COLUMN_SHARE, field_of(section->focus),
		                                  .whole = (int64_t)section->split.rss_bytes[section->focus] });
	for (enum resident_part part = 0; !section->absence && part < PART_COUNT; part++) {
		struct row row = { .key = part + 1,
			           .name = resident_part_names[part].label,
			           .values[FIELD_ORDER] = part };

		for (enum resident_moment moment = 0; moment < MOMENT_COUNT; moment++)
			__builtin_sub_overflow(part_bytes(&section->split, moment, part),
			                       part_bytes(&section->before, moment, part),
			                       &row.values[field_of(moment)]);
		vec_push(&table->rows, row);
	}
	finish(table, FIELD_ORDER);
}

static void fill_pinning(const struct app *app, struct table *table, const struct resident_section *section)
{
	table_clear(table, "No site keeps much free heap from going back to the kernel.");
	table_add_column(table, (struct column){ "Pinned", COLUMN_BYTES, .field = FIELD_AMOUNT });
	add_code_columns(table, "Site");
	vec_for(pinning, &section->pinning) {
		struct row row = row_of_site(app, pinning->site);

		row.values[FIELD_AMOUNT] = (int64_t)pinning->pinned_bytes;
		vec_push(&table->rows, row);
	}
	finish(table, FIELD_AMOUNT);
}

static void fill_files(struct table *table, const struct resident_section *section)
{
	table_clear(table, "No mapped file is resident.");
	add_moment_columns(table, false);
	table_add_column(table, (struct column){ .title = "File", .kind = COLUMN_NAME });
	vec_for(library, &section->libraries) {
		struct row row = { .key = key_of_text(library->path), .name = library->path };

		for (enum resident_moment moment = 0; moment < MOMENT_COUNT; moment++)
			row.values[field_of(moment)] = (int64_t)library->resident_bytes[moment];
		vec_push(&table->rows, row);
	}
	finish(table, field_of(section->focus));
}

static void fill(struct app *app, struct view *view)
{
	struct resident_view *state = view->state;
	struct table *tables[PANE_COUNT] = { &view->table, &state->pinning, &state->files };

	fill_parts(&view->table, &app->snapshot->resident);
	fill_pinning(app, &state->pinning, &app->snapshot->resident);
	fill_files(&state->files, &app->snapshot->resident);
	view->focus = tables[state->pane];
}

static void draw_why(const struct resident_section *section, struct scroll *scroll, struct rect area)
{
	struct page page = page_begin(scroll, area, LABEL_WIDTH);

	vec_for(caveat, &section->caveats)
		page_entry(&page, ink(INK_WARNING), "Caveat", ink(INK_PLAIN), *caveat);
	vec_for(paragraph, &section->explanations)
		page_entry(&page, ink(INK_ACCENT), "Why", ink(INK_PLAIN), *paragraph);
	vec_for(advice, &section->advice) {
		if (advice->setting) {
			char *command = xasprintf("GLIBC_TUNABLES=%s", advice->setting);

			page_entry(&page, ink(INK_ACCENT), "Try", ink(INK_STRONG), command);
			free(command);
		}
		page_entry(&page, ink(INK_ACCENT), advice->setting ? "" : "Try", ink(INK_PLAIN), advice->text);
	}
	page_end(&page);
}

static void draw_heading(const struct resident_split *split, struct pen pen)
{
	static const char *const moments[MOMENT_COUNT] = { "peak", "end" };

	pen_print(&pen, ink(INK_FAINT), " RSS of process %u:", split->process->pid);
	for (enum resident_moment moment = 0; moment < MOMENT_COUNT; moment++) {
		if (!split->at[moment])
			continue;
		pen_print(&pen, ink(INK_STRONG), "  %s", format_bytes((int64_t)split->rss_bytes[moment]).text);
		pen_print(&pen, ink(INK_FAINT), " at the %s (%s)", moments[moment],
		          format_duration(split->at[moment]->time_ms).text);
	}
}

static void draw_pane_names(const struct resident_view *state, struct pen pen)
{
	static const char *const names[PANE_COUNT] = { "Explanation", "Sites that pin pages", "Mapped files" };

	for (enum pane pane = 0; pane < PANE_COUNT; pane++) {
		pen_repeat(&pen, ink(INK_FAINT), glyph(GLYPH_RULE), 1);
		pen_print(&pen, ink(pane == state->pane ? INK_SELECTED : INK_FAINT), " %s ", names[pane]);
	}
	paint_rule(pen, ink(INK_FAINT), "");
}

static void draw(struct app *app, struct view *view, struct rect area)
{
	const struct resident_section *section = &app->snapshot->resident;
	struct resident_view *state = view->state;

	if (section->absence) {
		rect_take_left(&area, 1);
		paint_paragraph(area, 1, ink(INK_PLAIN), section->absence);
		return;
	}
	draw_heading(&section->split, pen_at(rect_take_top(&area, 1), 0));
	/* Beside the source there is room for only one of the two. */
	if (area.height > PART_COUNT + 5)
		table_draw(&view->table, rect_take_top(&area, PART_COUNT + 1), app->search, false);
	draw_pane_names(state, pen_at(rect_take_top(&area, 1), 0));
	if (state->pane == PANE_WHY)
		draw_why(section, &state->why, area);
	else
		table_draw(view->focus, area, app->search, true);
}

static bool act(struct app *app, struct view *view, enum action action)
{
	struct resident_view *state = view->state;

	if (action == ACTION_LEFT || action == ACTION_RIGHT) {
		state->pane = (state->pane + (action == ACTION_LEFT ? PANE_COUNT - 1 : 1)) % PANE_COUNT;
	} else if (action == ACTION_ENTER && state->pane == PANE_WHY && !app->snapshot->resident.absence) {
		state->pane = PANE_PINNING;
	} else {
		return state->pane == PANE_WHY && scroll_move(&state->why, action);
	}
	view->filled = false;
	return true;
}

static const struct row *selection(struct view *view)
{
	return view->focus == &view->table ? NULL : table_selection(view->focus);
}

static void destroy(struct view *view)
{
	struct resident_view *state = view->state;

	table_destroy(&state->pinning);
	table_destroy(&state->files);
}

const struct view_ops resident_ops = {
	.state_size = sizeof(struct resident_view),
	.fill = fill,
	.draw = draw,
	.act = act,
	.selection = selection,
	.destroy = destroy,
};
