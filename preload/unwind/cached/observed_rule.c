#include "preload/unwind/cached/observed_rule.h"

#include "preload/arch/cpu.h"
#include "preload/unwind/libunwind.h"

enum { WORD = sizeof(uint64_t) };

/* Whether the value is the base plus a constant that a rule can hold. */
static bool is_near(uint64_t value, uint64_t base, int32_t *offset)
{
	*offset = (int32_t)(value - base);
	return value - base == (uint64_t)(int64_t)*offset;
}

/* The address that the value was read from, or 0. */
static uint64_t source_of(const struct observed_step *step, uint64_t value)
{
	for (uint32_t i = 0; i < step->read_count; i++)
		if (value == made_up_word(i))
			return step->read_addresses[i];
	return 0;
}

static enum rule_kind classify(const struct observed_step *step, union frame_rule *rule)
{
	uint64_t sp = made_up_register(DWARF_STACK_POINTER), fp = made_up_register(DWARF_FRAME_POINTER);
	uint64_t return_slot = source_of(step, step->ip);
	int32_t gap, cfa_offset, fp_offset;

	if (step->outcome == STEP_OUTERMOST)
		return RULE_OUTERMOST;
	if (step->outcome != STEP_DONE || !is_near(step->sp, return_slot + WORD, &gap))
		return RULE_COMPLEX;
	if (is_near(source_of(step, step->sp), fp, &cfa_offset) && source_of(step, step->fp) == fp)
		return rule_set_offsets(rule, cfa_offset, gap) ? RULE_REALIGNED : RULE_COMPLEX;
	if (step->fp != fp && !(is_near(source_of(step, step->fp), return_slot + WORD, &fp_offset) &&
	                        rule_set_fp_offset(rule, fp_offset)))
		return RULE_COMPLEX;

	bool is_from_sp = is_near(step->sp, sp, &cfa_offset);

	if (!(is_from_sp || is_near(step->sp, fp, &cfa_offset)) || !rule_set_offsets(rule, cfa_offset, gap))
		return RULE_COMPLEX;
	return is_from_sp ? RULE_FROM_SP : RULE_FROM_FP;
}

bool observed_rule_find(uint64_t ip, union frame_rule *rule)
{
	struct observed_step step;

	if (!libunwind_observe_step(ip - 1, &step))
		return false;
	rule->kind = classify(&step, rule);
	return true;
}
