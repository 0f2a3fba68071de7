#include "preload/stack_memo_x86_64.h"

#include "preload/system.h"

enum {
	OFFERS_BEFORE_MEMO = 1024, /* a thread that allocates little is spared the memory */
	OFFERS_PER_ENTRY = 7,      /* a stack that recurs gets in soon, and the others cost little */
};

static bool pack_checks(struct memo_entry *entry, const struct stack_memory *memory,
                        const struct known_frame *innermost)
{
	for (uint32_t i = 0; i < innermost->check_count; i++) {
		const struct stack_check *check = &memory->checks[innermost->check_count - i];
		uint64_t distance = ((uintptr_t)check->slot - innermost->sp) / sizeof(uint64_t) + 1;

		if (distance == 0 || distance > UINT16_MAX || check->value > FRAME_ADDRESS_MASK ||
		    innermost->sp % sizeof(uint64_t) != 0)
			return false;
		entry->checks[i] = distance << FRAME_MODULE_SHIFT | check->value;
	}
	return true;
}

/* That page is in use whenever the entry is looked at. */
static bool stays_in_first_page(const struct stack_memory *memory, const struct known_frame *innermost)
{
	for (uint32_t i = 1; i <= innermost->check_count; i++)
		if (((uintptr_t)memory->checks[i].slot ^ (innermost->sp - sizeof(uint64_t))) >= STACK_PAGE_BYTES)
			return false;
	return true;
}

static bool checks_hold_where_readable(struct stack_memory *memory, const struct memo_entry *entry,
                                       const uint64_t *return_slot)
{
	for (const uint64_t *check = entry->checks; *check != 0; check++) {
		const uint64_t *slot = &return_slot[*check >> FRAME_MODULE_SHIFT];

		if (!stack_can_read(memory, (uintptr_t)slot) || *slot != (*check & FRAME_ADDRESS_MASK))
			return false;
	}
	return true;
}

const struct memo_entry *stack_memo_find_transient(struct stack_memory *memory, struct caller caller)
{
	if (!memory->memo)
		return NULL;

	const struct memo_entry *set = memo_set_of(memory->memo, caller.return_address, (uintptr_t)(caller.frame + 2));

	for (const struct memo_entry *entry = set; entry < set + MEMO_WAYS; entry++)
		if (memo_starts_at(entry, memory, caller.return_address | MEMO_TRANSIENT, caller.frame) &&
		    checks_hold_where_readable(memory, entry, caller.frame + 1))
			return entry;
	return NULL;
}

void stack_memo_take(struct stack_memory *memory)
{
	const struct known_frame *innermost = &memory->known[memory->reusable_depth];
	uint64_t offers = memory->memo_offers;
	/* By chance, not in turn, which could fall in step with the program's loop. */
	uint32_t chance = hash_word(0, offers) >> 32;

	memory->next_taken_offer = MAX(offers + 1 + chance % (2 * OFFERS_PER_ENTRY - 1), OFFERS_BEFORE_MEMO);
	if (offers == OFFERS_BEFORE_MEMO)
		memory->memo = system_allocate(sizeof(*memory->memo));
	if (!memory->memo || memory->reusable_depth == 0 || innermost->check_count > MEMO_CHECKS ||
	    (innermost->needs_bp && innermost->bp == 0))
		return;

	struct memo_entry *entry = memo_set_of(memory->memo, innermost->ip, innermost->sp);

	entry += entry->sp == 0 ? 0 : (chance >> 16) % MEMO_WAYS;
	entry->sp = 0;
	/* A signal handler may jump out of here, and must not leave half an entry. */
	atomic_signal_fence(memory_order_seq_cst);
	if (!pack_checks(entry, memory, innermost))
		return;
	entry->ip =
		innermost->ip | (memory->is_transient && !stays_in_first_page(memory, innermost) ? MEMO_TRANSIENT : 0);
	entry->bp = innermost->needs_bp ? innermost->bp : 0;
	entry->hash = innermost->hash;
	entry->generation = memory->memo_generation;
	entry->checks[innermost->check_count] = 0;
	atomic_signal_fence(memory_order_seq_cst);
	entry->sp = innermost->sp;
}
