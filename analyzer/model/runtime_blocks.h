/* Tells from a block's stack whether a runtime keeps it for itself, and for what. */
#pragma once
#include "analyzer/model/runtime_names.h"
#include "analyzer/model/runtime_rules.h"
#include "analyzer/report.h"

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

/* `block_bytes` is the size of the blocks at this stack, or 0 if that is not known. */
struct runtime_block runtime_block_at(const struct report *report, uint32_t stack, int64_t block_bytes);

/* Whether blocks at this stack might be a runtime's, if only its functions had names. */
bool runtime_block_lacks_names(const struct report *report, uint32_t stack);

void runtime_knowledge_destroy(struct runtime_knowledge *knowledge);
