/* For each return address, how to reach the caller's frame: learned once from the CFI, then found without a lock. */
#pragma once
#include <stdatomic.h>

#include "common/protocol/records.h"

enum rule_kind {
	RULE_UNKNOWN,
	RULE_FROM_SP,   /* CFA = SP + offset */
	RULE_FROM_FP,   /* CFA = FP + offset */
	RULE_GUESSED,   /* the same for code without CFI, which may have no frame pointer */
	RULE_REALIGNED, /* the CFA is saved at FP + offset, and the caller's FP at FP */
	RULE_OUTERMOST,
	RULE_COMPLEX, /* a signal frame, or one that needs other registers */
};

/* SP, FP: stack and frame pointer. The return address is always just below the CFA, which is the caller's SP. */
union frame_rule {
	struct {
		int32_t cfa_offset;
		int8_t fp_slot; /* the caller's FP is this many words from the CFA; 0 if FP is unchanged */
		uint8_t kind;
		shim_module_id module;
	};
	uint64_t word;
};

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
