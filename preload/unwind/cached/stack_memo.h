/*
 * A busy thread's recurring stacks, each as a list of stack slots and their values. Checking such a list takes about a
 * cycle per frame, since no load waits for another, where walking takes some thirty.
 */
#pragma once
#include "preload/unwind/stack.h"

enum { MEMO_SETS = 256, MEMO_WAYS = 2, MEMO_CHECKS = 50, MEMO_END = 1 };

struct memo_entry {
	uint64_t ip, sp, fp; /* fp is 0 if it does not matter */
	uint64_t hash;
	uint64_t generation;
	/*
	 * Innermost first. High 16 bits: the slot's distance in words from the top word of the hook's frame; the rest:
	 * the value that it must hold. MEMO_END ends the list by failing, since memo_value_of() that top word is
	 * never 1.
	 */
	uint64_t checks[MEMO_CHECKS + 1];
};

struct stack_memo {
	uint64_t hits, judged_at_offer; /* since it was last judged, and when that was */
	CACHE_ALIGNED struct memo_entry sets[MEMO_SETS][MEMO_WAYS];
};

ALWAYS_INLINE struct memo_entry *memo_set_of(struct stack_memo *memo, uint64_t ip, uint64_t sp)
{
	return memo->sets[((ip + (sp << 20)) * 0x9e3779b97f4a7c15u >> 48) % MEMO_SETS];
}

/* Leaves out the bits that hold a signature, and those that no return address has. */
ALWAYS_INLINE uint64_t memo_value_of(uint64_t word)
{
	return word & (SIGNS_RETURN_ADDRESSES ? FRAME_ADDRESS_MASK : UINT64_MAX) & -(uint64_t)RETURN_ADDRESS_ALIGNMENT;
}

/* In order, and no further than the first mismatch: only the slots before it prove that the next is still mapped. */
ALWAYS_INLINE bool memo_checks_hold(const struct memo_entry *entry, const uint64_t *top_word)
{
	const uint64_t *check = entry->checks;

#pragma GCC unroll 4
	while (memo_value_of(top_word[*check >> FRAME_MODULE_SHIFT]) == (*check & FRAME_ADDRESS_MASK))
		check++;
	return *check == MEMO_END;
}

/* The entry for the caller's stack, or NULL. */
ALWAYS_INLINE const struct memo_entry *stack_memo_find(const struct stack_memory *memory, struct caller caller)
{
	const uint64_t *sp = (const uint64_t *)caller_sp(caller);

	if (unlikely(!memory->memo))
		return NULL;

	const struct memo_entry *set = memo_set_of(memory->memo, caller.return_address, (uintptr_t)sp);

	for (const struct memo_entry *entry = set; entry < set + MEMO_WAYS; entry++)
		if (entry->sp == (uintptr_t)sp && entry->ip == caller.return_address &&
		    entry->generation == memory->memo_generation && (entry->fp == 0 || entry->fp == *caller.frame) &&
		    memo_checks_hold(entry, sp - 1)) {
			memory->memo->hits++;
			return entry;
		}
	return NULL;
}

void stack_memo_take(struct stack_memory *memory, uint64_t hash);

/* Offers the stack that the cached unwinder has just walked, and that the recorder knows. Keeps errno. */
ALWAYS_INLINE void stack_memo_offer(struct stack_memory *memory, uint64_t hash)
{
	if (unlikely(++memory->memo_offers >= memory->next_taken_offer))
		stack_memo_take(memory, hash);
}
