/* For each return address, how to reach the caller's frame: learned once from the CFI, then found without a lock. */
#pragma once
#include <stdatomic.h>

#include "common/protocol/records.h"
#include "preload/arch/cpu.h"

enum rule_kind {
	RULE_UNKNOWN,
	RULE_FROM_SP,   /* CFA = SP + offset */
	RULE_FROM_FP,   /* CFA = FP + offset */
	RULE_GUESSED,   /* the same for code without CFI, which may have no frame pointer */
	RULE_REALIGNED, /* the CFA is saved at FP + offset, and the caller's FP at FP */
	RULE_OUTERMOST,
	RULE_COMPLEX, /* a signal frame, or one that needs other registers */
};

/*
 * SP, FP: stack and frame pointer. The CFA is the caller's SP. Between it and the saved return address lies the *gap*,
 * which is 0 where a call pushes that address.
 */
union frame_rule {
	struct {
		union {
			int32_t cfa_bytes; /* with PUSHES_RETURN_ADDRESS */
			struct {
				uint16_t cfa_words, gap_words;
			};
		};
		int8_t fp_slot; /* the caller's FP is this many words from the bottom of the gap; 0 if FP is unchanged
		                 */
		uint8_t kind;
		shim_module_id module;
	};
	uint64_t word;
};

/* A frame pointer points at the caller's, which the return address follows. */
enum { FRAME_RECORD_BYTES = 2 * sizeof(uint64_t), FRAME_RECORD_FP_SLOT = -2 };

ALWAYS_INLINE int64_t rule_cfa_offset(union frame_rule rule)
{
	return PUSHES_RETURN_ADDRESS ? rule.cfa_bytes : rule.cfa_words * (int64_t)sizeof(uint64_t);
}

ALWAYS_INLINE uint64_t rule_gap(union frame_rule rule)
{
	return PUSHES_RETURN_ADDRESS ? 0 : rule.gap_words * sizeof(uint64_t);
}

/* False if a rule cannot hold these. */
ALWAYS_INLINE bool rule_set_offsets(union frame_rule *rule, int64_t cfa_offset, int64_t gap)
{
	if (PUSHES_RETURN_ADDRESS) {
		rule->cfa_bytes = (int32_t)cfa_offset;
	} else {
		rule->cfa_words = (uint16_t)(cfa_offset / sizeof(uint64_t));
		rule->gap_words = (uint16_t)(gap / sizeof(uint64_t));
	}
	return rule_cfa_offset(*rule) == cfa_offset && rule_gap(*rule) == (uint64_t)gap;
}

static inline bool rule_set_fp_offset(union frame_rule *rule, int64_t offset)
{
	rule->fp_slot = (int8_t)(offset / (int64_t)sizeof(uint64_t));
	return offset < 0 && rule->fp_slot * (int64_t)sizeof(uint64_t) == offset;
}

/* Follows the frame pointer. */
ALWAYS_INLINE union frame_rule rule_guessed(shim_module_id module, uint64_t gap)
{
	union frame_rule rule = { .fp_slot = FRAME_RECORD_FP_SLOT, .kind = RULE_GUESSED, .module = module };

	if (!rule_set_offsets(&rule, (int64_t)(FRAME_RECORD_BYTES + gap), (int64_t)gap))
		rule_set_offsets(&rule, FRAME_RECORD_BYTES, 0);
	return rule;
}

struct rule_entry {
	_Atomic uint64_t ip, rule;
};

struct rule_table {
	struct rule_entry *entries;
	uint64_t mask;
	_Atomic uint64_t count;
};

extern HIDDEN struct rule_table *_Atomic rule_table;

static inline size_t rule_cache_home(const struct rule_table *table, uint64_t ip)
{
	/* No multiplication: each step of a walk waits for this. Call sites are several bytes apart. */
	return (ip >> 2 ^ ip >> 17) & table->mask;
}

/* Looks further, and learns the rule if it is new. Keeps errno. */
union frame_rule rule_cache_find(uint64_t ip);

ALWAYS_INLINE union frame_rule rule_cache_get(const struct rule_table *table, uint64_t ip)
{
	struct rule_entry *entry = &table->entries[rule_cache_home(table, ip)];
	/* acquire: pairs with the store in insert(), so that the rule's module is registered. */
	union frame_rule rule = { .word = atomic_load_explicit(&entry->rule, memory_order_acquire) };

	return likely(atomic_load_explicit(&entry->ip, memory_order_relaxed) == ip && rule.word != 0)
	               ? rule
	               : rule_cache_find(ip);
}

void rule_cache_forget_module(shim_module_id module);
