/* Tells from a block's stack whether a runtime keeps it for itself, and for what. */
#pragma once
#include "analyzer/model/report.h"
#include "analyzer/model/runtime_names.h"
#include "analyzer/model/runtime_rules.h"

/* Zeroed, it is ready. */
struct runtime_knowledge {
	struct runtime_names names;
	struct idmap rule_numbers[RULES_COUNT]; /* from a name's address to an index in `rules`, plus 1 */
	VEC(const struct runtime_rule *) rules;
	struct idmap use_by_caller; /* for the stack nodes that call an unnamed function of libc */
};

struct runtime_block {
	enum runtime_use use;
	uint32_t caller; /* the stack node that called the runtime; the blocks of one call share it */
};

/* Call it once the frames are classified. */
void runtime_blocks_prepare(const struct report *report);

/* For one stack of which nothing else is known. */
enum runtime_use runtime_use_at(const struct report *report, uint32_t stack);

/*
 * Fills `blocks` for the ledger's leaking stacks, by the ledger's own ids. `stacks` translates those to the report's,
 * and is NULL if they are the same.
 */
void runtime_blocks_find(const struct report *report, const struct ledger *ledger, const uint32_t *stacks,
                         struct runtime_block *blocks);

/* Whether blocks at this stack might be a runtime's, if only its functions had names. */
bool runtime_block_lacks_names(const struct report *report, uint32_t stack);

void runtime_knowledge_destroy(struct runtime_knowledge *knowledge);
