/* The usual unwinder. It walks by cached rules until it meets the thread's last stack, and only checks the rest. */
#pragma once
#include "preload/unwind/cached/rule_cache.h"
#include "preload/unwind/cached/unwind_complex.h"
#include "preload/unwind/stack.h"

/*
 * Where frames have gaps, following a frame pointer does not tell the caller's SP, only a lower bound. That is marked
 * by this bit, and the caller's frame is then found by its frame pointer too.
 */
enum { SP_IS_INEXACT = !PUSHES_RETURN_ADDRESS };

ALWAYS_INLINE union frame_rule rule_for(const struct walked_frame *frame, union frame_rule rule)
{
	if (likely(!(frame->sp & SP_IS_INEXACT)) || rule.kind != RULE_FROM_SP)
		return rule;
	return rule_guessed(rule.module, rule.fp_slot == FRAME_RECORD_FP_SLOT ? rule_gap(rule) : 0);
}

/*
 * Off the thread's own stack: extends the live part (see stack.h) over this frame. False if the rule may lead out of
 * the running stack. A frame pointer can, when code switches stacks, and a guess can lead anywhere.
 */
ALWAYS_INLINE bool extend_live_part(struct stack_memory *memory, const struct walked_frame *frame,
                                    union frame_rule rule)
{
	enum { NEAR_BYTES = 2048 };
	uint64_t cfa = (rule.kind == RULE_FROM_SP ? frame->sp : frame->fp) + rule_cfa_offset(rule);

	if (rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP)
		return false;
	if (rule.kind == RULE_FROM_FP && cfa - frame->sp > NEAR_BYTES &&
	    cfa - frame->sp > NEAR_BYTES + unwind_prologue_bytes(frame->ip))
		return false;
	/* A function that is entered by a jump at the top of a stack saves a link register that is stale. */
	if (!PUSHES_RETURN_ADDRESS && frame->sp == memory->live_end)
		return false;
	if (cfa > memory->live_end)
		stack_extend_live(memory, cfa);
	return cfa <= memory->live_end;
}

/* Moves a frame on to its caller. False if there is none; `sp` is then 0, unless a null return address was read. */
ALWAYS_INLINE bool step_outwards(struct stack_memory *memory, struct walked_frame *frame, union frame_rule rule)
{
	uint64_t cfa = (rule.kind == RULE_FROM_SP ? frame->sp : frame->fp) + rule_cfa_offset(rule), sp = frame->sp;
	uint64_t fp_slot = cfa - rule_gap(rule) + rule.fp_slot * sizeof(uint64_t), mark = 0;
	bool saves_fp = rule.fp_slot != 0;

	frame->sp = 0;
	if (unlikely(rule.kind > RULE_FROM_FP)) {
		if (rule.kind == RULE_OUTERMOST || (rule.kind == RULE_GUESSED && !stack_may_follow(memory, sp, cfa)))
			return false;
		if (rule.kind == RULE_GUESSED && rule_gap(rule) == 0)
			mark = SP_IS_INEXACT;
		if (rule.kind == RULE_REALIGNED) {
			if (!stack_can_read(memory, cfa))
				return false;
			cfa = *(const uint64_t *)cfa;
			fp_slot = frame->fp;
			saves_fp = true;
		}
	}

	uint64_t return_slot = cfa - rule_gap(rule) - sizeof(uint64_t);

	/* Reading some slot either way spares a branch that is hard to predict. */
	fp_slot = saves_fp ? fp_slot : return_slot;
	if (unlikely(cfa - rule_gap(rule) <= sp || !stack_can_read(memory, return_slot) ||
	             !stack_can_read(memory, fp_slot)))
		return false;

	uint64_t saved_fp = *(const uint64_t *)fp_slot;

	frame->fp = saves_fp ? saved_fp : frame->fp;
	frame->sp = cfa | mark;
	frame->ip = cpu_strip_signature(*(const uint64_t *)return_slot);
	return is_code_address(frame->ip);
}

/*
 * Remembers a frame, and as checks the slots that were read to reach `outer`. Checks run from last to first, so the
 * one that proves a slot's address is stored after the one that reads that slot.
 */
ALWAYS_INLINE void remember_frame(struct stack_memory *memory, struct known_frame *known,
                                  const struct known_frame *outer, const struct walked_frame *frame)
{
	union frame_rule rule = { .word = frame->rule };
	const uint64_t *gap = (const uint64_t *)((outer->sp & ~(uint64_t)SP_IS_INEXACT) - rule_gap(rule));
	const uint64_t *fp_slot = gap + rule.fp_slot;
	uint32_t count = outer->check_count;
	bool saves_fp = rule.fp_slot != 0;

	if (likely(outer->sp != 0)) {
		memory->checks[++count] = (struct stack_check){ gap - 1, SIGNS_RETURN_ADDRESSES ? gap[-1] : outer->ip };
		if (unlikely(rule.kind == RULE_REALIGNED)) {
			if (outer->needs_fp)
				memory->checks[++count] =
					(struct stack_check){ (const uint64_t *)frame->fp, outer->fp };
			memory->checks[++count] =
				(struct stack_check){ (const uint64_t *)(frame->fp + rule_cfa_offset(rule)),
				                      outer->sp };
		} else {
			memory->checks[count + 1] = (struct stack_check){ fp_slot, outer->fp };
			count += saves_fp & outer->needs_fp;
		}
	}

	bool uses_fp = (rule.kind != RULE_FROM_SP) & (rule.kind != RULE_OUTERMOST);

	*known = (struct known_frame){
		.sp = frame->sp,
		.ip = frame->ip,
		.fp = frame->fp,
		.hash = stack_hash_extend(outer->hash, frame->ip - 1, module_key_offsets[rule.module]),
		.module = rule.module,
		.check_count = count,
		.needs_fp = uses_fp | (outer->needs_fp & !saves_fp),
	};
}

/* Returns the number of the first check that fails, innermost first; check 0 always does. */
ALWAYS_INLINE uint32_t first_failing_check(const struct stack_memory *memory, uint32_t count)
{
	const struct stack_check *check = &memory->checks[count];

	while (*check->slot == check->value)
		check--;
	return check - memory->checks;
}

ALWAYS_INLINE struct stack_extent unwind_cached(struct stack_memory *memory, struct caller caller,
                                                bool is_off_own_stack)
{
	struct walked_frame frame = { .sp = caller_sp(caller), .ip = caller.return_address, .fp = *caller.frame };
	struct known_frame *known = &memory->known[memory->reusable_depth], beyond;
	const struct known_frame *outer;
	const struct rule_table *shared_table = rule_table;
	const struct rule_table table = { .entries = shared_table->entries, .mask = shared_table->mask };
	uint32_t count = 0, stale_check = UINT32_MAX;
	bool extends = is_off_own_stack;

	if (unlikely(memory->reusable_depth == 0)) {
		memory->known[0] = (struct known_frame){ .sp = UINT64_MAX, .hash = EMPTY_STACK_HASH };
		memory->checks[0] = (struct stack_check){ &memory->known[0].sp, 0 };
	}
	for (;;) {
		while (known->sp < frame.sp)
			known--;
		/* The same place in the same frame proves nothing about the callers: the checks do. */
		if (known->ip == frame.ip && known->sp == frame.sp && known->check_count < stale_check &&
		    (known->fp == frame.fp || !known->needs_fp) &&
		    count + (known - memory->known) <= LIMIT_STACK_FRAMES) {
			stale_check = first_failing_check(memory, known->check_count);
			outer = known;
			if (stale_check == 0)
				break;
		}

		union frame_rule rule = rule_for(&frame, rule_cache_get(&table, frame.ip));

		if (unlikely(rule.kind == RULE_COMPLEX))
			return stack_adopt_list(memory, unwind_complex(memory, caller));
		if (unlikely(count == LIMIT_STACK_FRAMES))
			return stack_adopt_list(memory, (struct frame_list){ .count = count, .cut = true });
		frame.rule = rule.word;
		memory->walked[count++] = frame;
		extends = extends && extend_live_part(memory, &frame, rule);
		if (unlikely(!step_outwards(memory, &frame, rule))) {
			beyond = (struct known_frame){ .sp = frame.sp, .ip = frame.ip, .hash = EMPTY_STACK_HASH };
			outer = &beyond;
			known = memory->known;
			break;
		}
	}

	struct stack_extent extent = { .kept = known - memory->known, .depth = known - memory->known + count };

	for (; count > 0; outer = known)
		remember_frame(memory, ++known, outer, &memory->walked[--count]);
	memory->reusable_depth = extent.depth;
	return extent;
}
