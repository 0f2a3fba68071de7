/* Reads LeakSanitizer-style suppressions: one "leak:PATTERN" a line. */
#pragma once
#include "common/base/error.h"
#include "common/base/memory.h"

struct suppression_rule {
	char *pattern;
	const char *origin; /* borrowed */
};

typedef VEC(struct suppression_rule) suppression_rules;

/* Adds the rules of every line that is right. If one is wrong it fails, naming the origin and the first such line. */
bool suppression_rules_parse(suppression_rules *rules, const char *origin, const char *text, size_t size,
                             struct xt_error *err);
bool suppression_rules_read(suppression_rules *rules, const char *path, struct xt_error *err);
void suppression_rules_destroy(suppression_rules *rules);
