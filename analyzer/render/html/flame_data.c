/* The flame graphs: for each cost and direction, the heaviest part of the call tree. */
#include "analyzer/render/html/page_data.h"
#include "analyzer/views/call_tree.h"

enum { FLAME_BOXES = 30000, FINEST_SHARE = 1 << 20, MERGED_FRAME = -1 };

static const struct {
	const char *key, *name;
	uint32_t max_depth;
} directions[] = {
	[CALLS_TOP_DOWN] = { "topDown", "top-down", 512 },
	[CALLS_BOTTOM_UP] = { "bottomUp", "bottom-up", 64 },
};

struct box {
	uint32_t node, depth;
	int64_t weight, net;
	bool merged; /* it stands for the children of `node` that have no box */
};

struct flame {
	struct call_tree *tree;
	enum metric metric;
	int64_t least_weight; /* lighter calls are merged */

	VEC(struct box) boxes; /* each followed by those beneath it */
	VEC(struct box) pending;
	int64_t heaviest_merged; /* for being light */
	bool too_deep;
};

static struct box box_of(const struct flame *flame, uint32_t id)
{
	const struct call_node *node = &flame->tree->nodes.items[id];
	const struct call_costs *total = &node->costs.total;

	return (struct box){ id, node->depth, total->weight[flame->metric], total->net[flame->metric], false };
}

/* Bottom-up, a small site matters more than the distant callers of a large one. */
static bool is_light(const struct flame *flame, const struct box *box)
{
	return box->weight / (flame->tree->direction == CALLS_BOTTOM_UP ? box->depth : 1) < flame->least_weight;
}

static void push_children(struct flame *flame, const struct box *parent)
{
	AUTO_FREE ranking children = call_tree_heaviest(flame->tree, parent->node, flame->metric);
	struct box rest = { parent->node, parent->depth + 1, .merged = true };
	bool too_deep = parent->depth >= directions[flame->tree->direction].max_depth;

	for (; children.count > 0; children.count--) {
		struct box child = box_of(flame, *vec_last(&children));

		if (is_light(flame, &child))
			flame->heaviest_merged = MAX(flame->heaviest_merged, child.weight);
		else if (too_deep)
			flame->too_deep = true;
		else
			break;
		__builtin_add_overflow(rest.weight, child.weight, &rest.weight);
		__builtin_add_overflow(rest.net, child.net, &rest.net);
	}
	if (rest.weight > 0)
		vec_push(&flame->pending, rest);
	for (; children.count > 0; children.count--)
		vec_push(&flame->pending, box_of(flame, *vec_last(&children)));
}

/* Gives up as soon as the boxes are too many. */
static bool try_layout(struct flame *flame, size_t max_boxes)
{
	flame->boxes.count = flame->pending.count = 0;
	flame->heaviest_merged = 0;
	flame->too_deep = false;
	vec_push(&flame->pending, box_of(flame, 0));
	while (flame->pending.count > 0 && flame->boxes.count < max_boxes) {
		struct box box = flame->pending.items[--flame->pending.count];

		vec_push(&flame->boxes, box);
		if (!box.merged)
			push_children(flame, &box);
	}
	return flame->pending.count == 0;
}

static void lay_out(struct flame *flame, size_t max_boxes)
{
	int64_t total = box_of(flame, 0).weight;

	while (!try_layout(flame, max_boxes) && flame->least_weight < INT64_MAX / 2)
		flame->least_weight = MAX(flame->least_weight + flame->least_weight / 3 + 1, total / FINEST_SHARE);
}

static void write_boxes(struct page_data *page, const struct flame *flame)
{
	struct json *json = &page->json;

	json_begin_array(json, NULL);
	vec_for(box, &flame->boxes) {
		json_uint(json, NULL, box->depth);
		if (box->merged || box->node == 0)
			json_int(json, NULL, MERGED_FRAME);
		else
			json_uint(json, NULL, page_frame(page, call_tree_where(flame->tree, box->node, flame->metric)));
		json_int(json, NULL, box->weight);
		if (page->report->is_diff)
			json_int(json, NULL, box->net);
	}
	json_end_array(json);
}

static void say_what_merged(struct page_data *page, const struct flame *flame)
{
	int64_t total = box_of(flame, 0).weight;

	if (flame->heaviest_merged > 0)
		page_say_merged(page, "Flame graph (%s, %s): calls of up to %s out of %s are merged.",
		                directions[flame->tree->direction].name, metrics[flame->metric].name,
		                format_metric(flame->metric, flame->heaviest_merged).text,
		                format_metric(flame->metric, total).text);
}

static void write_direction(struct page_data *page, enum call_direction direction)
{
	struct call_tree tree;
	bool too_deep = false;

	call_tree_init(&tree, page->graph, direction);
	json_begin_array(&page->json, directions[direction].key);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		struct flame flame = { .tree = &tree, .metric = metric };

		lay_out(&flame, page_limit(page, FLAME_BOXES));
		write_boxes(page, &flame);
		say_what_merged(page, &flame);
		too_deep |= flame.too_deep;
		vec_free(&flame.boxes);
		vec_free(&flame.pending);
	}
	json_end_array(&page->json);
	if (too_deep)
		page_say_merged(page, "Flame graphs (%s): calls below level %u are merged.", directions[direction].name,
		                directions[direction].max_depth);
	call_tree_destroy(&tree);
}

void page_write_flames(struct page_data *page)
{
	json_begin_object(&page->json, "flames");
	write_direction(page, CALLS_TOP_DOWN);
	write_direction(page, CALLS_BOTTOM_UP);
	json_end_object(&page->json);
}
