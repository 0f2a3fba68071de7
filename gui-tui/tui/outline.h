/* What the tree views and the flame graph share: names for nodes that outlive a reload, and search. */
#pragma once
#include "analyzer/views/call_tree.h"
#include "gui-tui/tui/keys.h"

/* Keys depend on names alone, and are never 0. A site's key is also that of its node in the bottom-up tree. */
uint64_t key_of_text(const char *text);
uint64_t key_of_site(const struct site *site);
uint64_t key_of_child(const struct call_tree *tree, uint64_t parent_key, uint32_t child);
uint64_t key_of_node(const struct call_tree *tree, uint32_t node);

/* The nodes of one tree that the user opened. */
bool outline_is_open(const struct idmap *open, uint64_t key);
void outline_set_open(struct idmap *open, uint64_t key, bool is_open);

/* Expands ahead of time the open nodes, and those that would keep a key waiting. */
void outline_prepare(struct call_tree *tree, const struct idmap *open);

struct outline_search {
	struct call_tree *tree;
	const struct call_search *calls;
	const char *text;
	enum metric metric;
	ranking (*children)(void *context, uint32_t node); /* in the order shown */
	void *context;
};

/* The first match, or the one after or before the node, folded or not. It wraps around. Returns 0 for none. */
uint32_t outline_find(const struct outline_search *search, uint32_t node, enum action action);
