#include "preload/unwind/cached/stack_memo.h"

#include "preload/system.h"

enum {
	OFFERS_BEFORE_MEMO = 1024, /* a thread that allocates little is spared the memory */
	OFFERS_PER_ENTRY = 7,      /* a stack that recurs gets in soon, and the others cost little */
	OFFERS_PER_JUDGEMENT = 1 << 13,
	OFFERS_SET_ASIDE = 1 << 17,
};

static bool pack_checks(struct memo_entry *entry, const struct stack_memory *memory,
                        const struct known_frame *innermost)
{
	for (uint32_t i = 0; i < innermost->check_count; i++) {
		const struct stack_check *check = &memory->checks[innermost->check_count - i];
		uint64_t distance = ((uintptr_t)check->slot - innermost->sp) / sizeof(uint64_t) + 1;
		uint64_t value = memo_value_of(check->value);

		if (distance == 0 || distance > UINT16_MAX || value != (check->value & FRAME_ADDRESS_MASK) ||
		    innermost->sp % sizeof(uint64_t) != 0)
			return false;
		entry->checks[i] = distance << FRAME_MODULE_SHIFT | value;
	}
	return true;
}

/* Each miss costs about half of what a hit saves. Where stacks are too deep or too many, the memo is left out for a
 * while. */
static void judge(struct stack_memory *memory)
{
	struct stack_memo *memo = memory->memo;
	uint64_t misses = memory->memo_offers - memo->judged_at_offer;

	if (misses < OFFERS_PER_JUDGEMENT)
		return;
	memo->judged_at_offer = memory->memo_offers;
	if (memo->hits < misses / 2) {
		memory->memo = NULL;
		memory->next_taken_offer = memo->judged_at_offer += OFFERS_SET_ASIDE;
	}
	memo->hits = 0;
}

void stack_memo_take(struct stack_memory *memory, uint64_t hash)
{
	const struct known_frame *innermost = &memory->known[memory->reusable_depth];
	uint64_t offers = memory->memo_offers;
	/* At random, since a fixed interval could match the period of the program's loop. */
	uint32_t chance = hash_word(0, offers) >> 32;

	memory->next_taken_offer = MAX(offers + 1 + chance % (2 * OFFERS_PER_ENTRY - 1), OFFERS_BEFORE_MEMO);
	if (offers == OFFERS_BEFORE_MEMO)
		memory->own_memo = system_allocate(sizeof(*memory->memo));
	if ((memory->memo = memory->own_memo))
		judge(memory);
	if (!memory->memo || memory->reusable_depth == 0 || innermost->check_count > MEMO_CHECKS ||
	    (innermost->needs_fp && innermost->fp == 0))
		return;

	struct memo_entry *entry = memo_set_of(memory->memo, innermost->ip, innermost->sp);

	entry += entry->sp == 0 ? 0 : (chance >> 16) % MEMO_WAYS;
	entry->sp = 0;
	/* A signal handler may jump out of here, and must not leave half an entry. */
	atomic_signal_fence(memory_order_seq_cst);
	if (!pack_checks(entry, memory, innermost))
		return;
	entry->ip = innermost->ip;
	entry->fp = innermost->needs_fp ? innermost->fp : 0;
	entry->hash = hash;
	entry->generation = memory->memo_generation;
	entry->checks[innermost->check_count] = MEMO_END;
	atomic_signal_fence(memory_order_seq_cst);
	entry->sp = innermost->sp;
}
