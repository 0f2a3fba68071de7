/*
 * A busy thread's recurring stacks, each as the list of stack slots that prove it. Checking such a list takes about a
 * cycle per frame, since no load waits for another, where walking takes some thirty.
 */
#pragma once
#include "preload/stack.h"

#pragma GCC visibility push(hidden)

enum { MEMO_SETS = 256, MEMO_WAYS = 2, MEMO_CHECKS = 50 };

/* In the ip of an entry whose slots may be gone by now, so that only stack_memo_find_transient() finds it. */
#define MEMO_TRANSIENT (UINT64_C(1) << 63)

struct memo_entry {
	uint64_t ip, sp, bp; /* bp is 0 if it does not matter */
	uint64_t hash;
	uint64_t generation;
	/*
	 * Innermost first: the slot's distance in words from the hook's return address, above the value that it must
	 * hold. A 0 ends the list by failing, since that return address is never 0.
	 */
	uint64_t checks[MEMO_CHECKS + 1];
};

struct stack_memo {
	struct memo_entry sets[MEMO_SETS][MEMO_WAYS];
};

ALWAYS_INLINE struct memo_entry *memo_set_of(struct stack_memo *memo, uint64_t ip, uint64_t sp)
{
	return memo->sets[((ip + (sp << 20)) * 0x9e3779b97f4a7c15u >> 48) % MEMO_SETS];
}

ALWAYS_INLINE bool memo_checks_hold(const struct memo_entry *entry, const uint64_t *return_slot)
{
	const uint64_t *check = entry->checks;

#pragma GCC unroll 4
	while (return_slot[*check >> FRAME_MODULE_SHIFT] == (*check & FRAME_ADDRESS_MASK))
		check++;
	return *check == 0;
}

ALWAYS_INLINE bool memo_starts_at(const struct memo_entry *entry, const struct stack_memory *memory, uint64_t ip,
                                  const uintptr_t *frame)
{
	return entry->sp == (uintptr_t)(frame + 2) && entry->ip == ip && entry->generation == memory->memo_generation &&
	       (entry->bp == 0 || entry->bp == *frame);
}

/* The entry for the caller's stack, or NULL. */
ALWAYS_INLINE const struct memo_entry *stack_memo_find(const struct stack_memory *memory, struct caller caller)
{
	const uint64_t *sp = caller.frame + 2;

	if (unlikely(!memory->memo))
		return NULL;

	const struct memo_entry *set = memo_set_of(memory->memo, caller.return_address, (uintptr_t)sp);

	for (const struct memo_entry *entry = set; entry < set + MEMO_WAYS; entry++)
		if (memo_starts_at(entry, memory, caller.return_address, caller.frame) &&
		    memo_checks_hold(entry, sp - 1))
			return entry;
	return NULL;
}

/* The same among the transient entries, asking before it reads a page. Keeps errno. */
const struct memo_entry *stack_memo_find_transient(struct stack_memory *memory, struct caller caller);

void stack_memo_take(struct stack_memory *memory);

/* Offers the stack that the cached unwinder has just walked, and that the recorder knows. Keeps errno. */
ALWAYS_INLINE void stack_memo_offer(struct stack_memory *memory)
{
	if (unlikely(++memory->memo_offers >= memory->next_taken_offer))
		stack_memo_take(memory);
}

#pragma GCC visibility pop
