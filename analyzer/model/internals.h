/* What the parts of the model share, and views do not see. */
#pragma once
#include "analyzer/model/holders.h"
#include "analyzer/model/known_code.h"
#include "analyzer/model/report.h"
#include "analyzer/model/runtime_blocks.h"
#include "analyzer/model/suppression_rules.h"

enum name_form { FORM_SHORT, FORM_BRIEF, FORM_MATCHED, FORM_COUNT };

/* A stack's site is its innermost frame of the highest rank, outside all wrappers. */
enum code_rank {
	RANK_NONE,    /* an allocator's or a runtime's */
	RANK_UNNAMED, /* a library's, as is the next */
	RANK_NAMED,
	RANK_OWN,
};

struct frame_role {
	uint8_t user_symbol; /* the innermost that has a rank */
	uint8_t site_symbol; /* the innermost that has the highest */
	uint8_t rank : 2;
	bool starts : 1, wraps : 1;
};

/* Set in an anchor when the stack passes through an allocator wrapper. */
#define ANCHOR_WRAPPED (UINT32_C(1) << 31)

struct report_internals {
	struct names *names;    /* the catalog's, which gains derived names */
	struct names sentences; /* of report_format() */
	VEC(void *) tables;     /* of report_table() */

	/* frames.c */
	uint8_t *module_kinds;
	uint8_t *function_kinds, *file_kinds; /* by name */
	uint8_t *own_modules, *own_files; /* by module and by name: 0 until known, else 1 + whether it is the user's */
	uint16_t *wrapper_symbols;        /* by frame: how many of its symbols lie within a detected wrapper */
	struct frame_role *frame_roles;
	uint32_t *anchors;      /* by stack: the node that holds its site; 0 if no frame is the user's */
	name_id *address_names; /* by frame */
	bool *alloc_function_used, *own_code_used;
	struct idmap heaviest_rows;

	/* names.c */
	struct idmap derived_names[FORM_COUNT];
	struct idmap twins_of_function; /* to an index in `twins`, plus 1 */
	VEC(word_list) twins;
	bool has_script_frames;
	name_id *titles; /* by process */

	/* matching.c */
	bool by_function;            /* the traces are of different builds, so lines and addresses do not compare */
	VEC(uint32_t) module_traces; /* by module: how many traces have it */
	uint64_t *module_keys;
	VEC(struct stack_costs) rows;
	VEC(struct costs) rows_before;
	VEC(struct variances) row_variances;
	uint8_t *row_sides; /* by row: the SIDE_ bits; NULL unless `by_function` */

	/* sites.c */
	struct idmap site_by_key; /* to its id plus 1 */
	uint32_t *site_of_frame;  /* the same */
	VEC(struct site *) all_sites;
	uint32_t *site_rows;

	/* paths.c: a site is often in several sections, so each row's callers are looked at once */
	uint64_t *path_keys; /* by row, 0 until needed; one more entry says whether all are there */
	size_t path_depth;

	uint32_t *rule_of_stack; /* suppressions.c: the pattern that matches it, plus 1; NULL if there are none */
	struct runtime_knowledge runtime;
	suppression_rules rules;

	/* lost.c and holders.c */
	const char *why_lost_is_unknown;
	const struct leak_check **checks; /* by process: its last that was done, or else its last; NULL for none */
	const char *unchecked;            /* a sentence about the processes that were not checked; NULL if all were */
	struct idmap holder_of_site;
	VEC(struct holder) holders;

	bool any_from_xtrack;
};

enum { SIDE_AFTER = 1, SIDE_BEFORE = 2 };

static inline bool is_users(enum code_kind kind)
{
	return kind == CODE_USER || kind == CODE_MAIN;
}

static inline struct frame_role role_at(const struct report *report, uint32_t node)
{
	return report->internals->frame_roles[report->profile.catalog.stacks.items[node].frame];
}

static inline uint32_t anchor_of(const struct report *report, uint32_t stack)
{
	return report->internals->anchors[stack] & ~ANCHOR_WRAPPED;
}

/* Zeroed, and freed with the report. */
void *report_table(const struct report *report, size_t count, size_t item_size);

/* frames.c: call it once the catalog has all its stacks. */
void frames_classify(struct report *report, const uint32_t *baseline_stacks);
enum code_rank frame_symbol_rank(const struct report *report, uint32_t frame, uint32_t symbol);

/* Equal for the frames of one function, also if it has no name. */
uint64_t function_key(const struct catalog *catalog, uint32_t frame, uint32_t symbol);
enum code_kind frame_symbol_kind(const struct report *report, uint32_t frame, uint32_t symbol);
struct display_frame walk_position(const struct frame_walk *walk);

/* Like report_walk(), but from the stack's site outwards. */
struct frame_walk walk_from_site(const struct report *report, uint32_t stack);

/* names.c */
void names_prepare(struct report *report);
name_id derived_name(const struct report *report, name_id function, enum name_form form);

/* wrappers.c: fills wrapper_symbols and report.wrappers, given the anchors without them. */
void wrappers_detect(struct report *report, const uint32_t *baseline_stacks);

/* merge_stacks.c: returns the report's id for each of the other's stacks, and gives its frames'. The caller frees both.
 */
uint32_t *merge_stacks(struct report *report, const struct catalog *other, uint32_t **frame_ids);

/* merge.c */
void merge_profile(struct report *report, const struct profile *other);

/* suppressions.c: `baseline_stacks` is what merge_stacks() gave for the baseline. */
void suppressions_apply(struct report *report, const uint32_t *baseline_stacks);

/* matching.c */
void rows_build(struct report *report, const uint32_t *baseline_stacks);
bool matches_by_offset(const struct report *report, uint32_t frame);
uint64_t matching_key(const struct report *report, uint32_t frame, uint32_t symbol);

/* sites.c */
void sites_build(struct report *report);

/* growth.c and growth_findings.c */
void growth_measure(struct report *report);
void growth_add_findings(struct report *report);

/* lost.c: the first comes after the suppressions, and gives the ledgers their lost blocks. */
void lost_measure(struct report *report);
void lost_add_findings(struct report *report);

/* advice.c: what could be allocated in fewer steps, or not at all. */
void advice_add_findings(struct report *report);

/* hidden_memory.c */
void hidden_memory_add_findings(struct report *report);

/* budget.c */
void budgets_add_findings(struct report *report);

/* findings.c and hints.c */
void findings_collect(struct report *report);
void hints_collect(struct report *report);
void finding_add_ranked(struct report *report, enum finding_code code, const struct site *site, int64_t stake,
                        const char *format, ...) PRINTF_LIKE(5);
#define finding_add_at(report, code, site, ...) finding_add_ranked(report, code, site, 0, __VA_ARGS__)
#define finding_add(report, code, ...) finding_add_at(report, code, NULL, __VA_ARGS__)

/* kernel.c: hints at malloc giving memory back to the kernel and asking for it again. */
void kernel_find_churn(struct report *report);

/* Figures may come from a damaged file, so sums of them wrap instead of overflowing. */
static inline int64_t wrapping_sum(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_difference(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a - (uint64_t)b);
}
