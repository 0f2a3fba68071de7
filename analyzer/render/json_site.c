#include "analyzer/render/json_site.h"

void json_frame_members(struct json *json, const struct display_frame *frame)
{
	json_string(json, "function", frame->function);
	json_string(json, "file", frame->file);
	json_uint(json, "line", frame->line);
	json_string(json, "module", frame->module);
}

void json_cost_members(struct json *json, const struct report *report, const struct costs *costs,
                       const struct variances *variances)
{
	for (int metric = 0; metric < METRIC_COUNT; metric++) {
		if (!report_knows(report, metric))
			json_null(json, metrics[metric].json_key);
		else
			json_int(json, metrics[metric].json_key, costs->metric[metric]);
	}
	if (!report->sampled || !variances)
		return;
	json_begin_line(json, "error");
	for (int metric = 0; metric < METRIC_COUNT; metric++)
		if (report_knows(report, metric))
			json_int(json, metrics[metric].json_key, report_error(variances->metric[metric]));
	json_int(json, "allocated_bytes", report_error(variances->allocated_bytes));
	json_end_object(json);
}

static void put_stack(struct json *json, const struct report *report, uint32_t row)
{
	struct frame_walk walk = report_walk(report, report->rows[row].stack);
	struct display_frame frame;

	json_begin_object(json, NULL);
	json_cost_members(json, report, &report->rows[row].costs, report->sampled ? &report->row_variances[row] : NULL);
	json_begin_array(json, "frames");
	while (frame_walk_next(&walk, &frame)) {
		json_begin_line(json, NULL);
		json_frame_members(json, &frame);
		json_bool(json, "inlined", frame.inlined);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void json_site_members(struct json *json, const struct report *report, const struct site *site, enum metric metric,
                       size_t stack_limit)
{
	static const char *const changes[] = { [SITE_KEPT] = "kept", [SITE_NEW] = "new", [SITE_VANISHED] = "vanished" };
	ranking rows = report_top_rows(report, site, metric, stack_limit);

	json_frame_members(json, &site->where);
	json_cost_members(json, report, &site->costs, &site->variances);
	json_int(json, "leaked_allocations", site->costs.leaked_allocations);
	json_int(json, "allocated_bytes", site->costs.allocated_bytes);
	if (site->growth_bytes_per_s != 0)
		json_int(json, "growth_bytes_per_s", site->growth_bytes_per_s);
	if (report->is_diff)
		json_string(json, "change", changes[site->change]);
	json_begin_array(json, "stacks");
	vec_for(row, &rows)
		put_stack(json, report, *row);
	json_end_array(json);
	vec_free(&rows);
}
