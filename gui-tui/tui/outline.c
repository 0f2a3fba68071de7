#include "gui-tui/tui/outline.h"

#include <string.h>

enum { OPEN = 1, CLOSED = 2 };
enum { HEAVY_SHARE_DIVISOR = 200, QUICK_MEMBERS = 40000, MAX_PREPARED_MEMBERS = 3000000 };

static uint64_t extend_key(uint64_t key, const char *text)
{
	return hash_bytes(key, text, strlen(text)) | 1;
}

uint64_t key_of_text(const char *text)
{
	return extend_key(0, text);
}

uint64_t key_of_site(const struct site *site)
{
	const struct display_frame *where = &site->where;

	return extend_key(extend_key(extend_key(where->line, where->function), where->file), where->module);
}

uint64_t key_of_child(const struct call_tree *tree, uint64_t parent_key, uint32_t child)
{
	const struct site *site = tree->nodes.items[child].site;

	return site ? key_of_site(site) : extend_key(parent_key, call_tree_where(tree, child, METRIC_PEAK)->function);
}

static ranking path_to(const struct call_tree *tree, uint32_t node)
{
	ranking path = { 0 };

	vec_extend(&path, tree->nodes.items[node].depth);
	for (; node != 0; node = tree->nodes.items[node].parent)
		path.items[tree->nodes.items[node].depth - 1] = node;
	return path;
}

uint64_t key_of_node(const struct call_tree *tree, uint32_t node)
{
	AUTO_FREE ranking path = path_to(tree, node);
	uint64_t key = 0;

	vec_for(step, &path)
		key = key_of_child(tree, key, *step);
	return key;
}

bool outline_is_open(const struct idmap *open, uint64_t key)
{
	return idmap_get(open, key) == OPEN;
}

void outline_set_open(struct idmap *open, uint64_t key, bool is_open)
{
	idmap_put(open, key, is_open ? OPEN : CLOSED);
}

/* The flame graph expands all the heavy nodes that it shows at once. */
static bool is_heavy(const struct call_tree *tree, uint32_t node)
{
	for (int metric = 0; metric < METRIC_COUNT; metric++)
		if (tree->nodes.items[node].costs.total.weight[metric] >
		    tree->nodes.items[0].costs.total.weight[metric] / HEAVY_SHARE_DIVISOR)
			return true;
	return false;
}

void outline_prepare(struct call_tree *tree, const struct idmap *open)
{
	AUTO_FREE VEC(uint64_t) keys = { 0 };
	size_t work = 0;

	vec_push(&keys, 0);
	/* Expanding appends the children, so this one loop reaches them too. */
	for (uint32_t node = 1; node < tree->nodes.count; node++) {
		uint64_t key = open->count ? key_of_child(tree, keys.items[tree->nodes.items[node].parent], node) : 0;
		uint32_t members = tree->nodes.items[node].member_count;
		bool is_slow = members > QUICK_MEMBERS || (tree->direction == CALLS_TOP_DOWN && is_heavy(tree, node));

		vec_push(&keys, key);
		if (outline_is_open(open, key) || (is_slow && work < MAX_PREPARED_MEMBERS)) {
			call_tree_expand(tree, node);
			work += members;
		}
	}
}

/* A position in the tree as it is shown: the siblings at each level, and which of them the path goes through. */
struct level {
	ranking siblings;
	size_t index;
};

struct cursor {
	const struct outline_search *search;
	VEC(struct level) levels;
};

static uint32_t current_node(const struct cursor *cursor)
{
	const struct level *level = cursor->levels.count ? vec_last(&cursor->levels) : NULL;

	return level ? level->siblings.items[level->index] : 0;
}

static bool descend(struct cursor *cursor, bool to_last)
{
	ranking children = cursor->search->children(cursor->search->context, current_node(cursor));

	if (children.count == 0) {
		vec_free(&children);
		return false;
	}
	vec_push(&cursor->levels, (struct level){ children, to_last ? children.count - 1 : 0 });
	return true;
}

static void ascend(struct cursor *cursor)
{
	free(vec_last(&cursor->levels)->siblings.items);
	cursor->levels.count--;
}

static bool descend_towards_match(struct cursor *cursor, bool to_last)
{
	return call_tree_may_hold(cursor->search->tree, current_node(cursor), cursor->search->calls) &&
	       descend(cursor, to_last);
}

static void step_forward(struct cursor *cursor)
{
	if (descend_towards_match(cursor, false))
		return;
	while (cursor->levels.count > 0 &&
	       ++vec_last(&cursor->levels)->index == vec_last(&cursor->levels)->siblings.count)
		ascend(cursor);
}

static void step_back(struct cursor *cursor)
{
	if (cursor->levels.count > 0 && vec_last(&cursor->levels)->index-- == 0) {
		ascend(cursor);
		return;
	}
	while (descend_towards_match(cursor, true))
		;
}

static void seek(struct cursor *cursor, uint32_t node)
{
	AUTO_FREE ranking path = path_to(cursor->search->tree, node);

	for (size_t depth = 0; depth < path.count && descend(cursor, true); depth++) {
		struct level *level = vec_last(&cursor->levels);

		while (level->index > 0 && level->siblings.items[level->index] != path.items[depth])
			level->index--;
	}
}

uint32_t outline_find(const struct outline_search *search, uint32_t node, enum action action)
{
	struct cursor cursor = { .search = search };
	uint32_t found = 0;

	if (!(search->calls->marks[0] & MATCH_IN_CALLEES))
		return 0;
	if (action != ACTION_FIRST_MATCH)
		seek(&cursor, node);
	for (int laps = cursor.levels.count == 0; !found && laps < 2;) {
		(action == ACTION_PREVIOUS_MATCH ? step_back : step_forward)(&cursor);
		node = current_node(&cursor);
		laps += node == 0;
		if (node != 0 && frame_matches(call_tree_where(search->tree, node, search->metric), search->text))
			found = node;
	}
	while (cursor.levels.count > 0)
		ascend(&cursor);
	vec_free(&cursor.levels);
	return found;
}
