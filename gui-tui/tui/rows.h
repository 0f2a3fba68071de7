/* The columns and rows that several views have in common. */
#pragma once
#include "gui-tui/tui/app.h"

/* Most programs lose nothing, and the room is short. */
bool is_worth_showing(const struct app *app, enum metric metric);

/* One for each such metric. `with_self` adds what a function allocates itself. */
void add_cost_columns(const struct app *app, struct list *list, bool with_self);
void add_growth_column(struct list *list);
void add_code_columns(struct list *list, const char *name_title);
void add_share_column(const struct app *app, struct list *list);

struct list_row row_of_site(const struct app *app, const struct site *site);

/* It has no key yet. */
struct list_row row_of_calls(const struct app *app, const struct call_group *costs, const struct display_frame *where);

/* What an empty list of sites or functions says. */
const char *nothing_to_show(const struct app *app);
