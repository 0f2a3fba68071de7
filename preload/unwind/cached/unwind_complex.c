#include "preload/unwind/cached/unwind_complex.h"

#include <dwarf.h>

#include "preload/link_maps.h"
#include "preload/unwind/cached/cfi.h"
#include "preload/unwind/cached/rule_cache.h"

enum { EXPRESSION_DEPTH = 8, MAX_SHIM_FRAMES = 16 };

struct registers {
	uint64_t values[DWARF_REGISTERS];
	uint64_t ip;         /* one past an address in the frame's current instruction */
	bool is_interrupted; /* by a signal, so that instruction is yet to run, and may be no call */
	bool has_inexact_sp; /* see SP_IS_INEXACT */
};

struct evaluation {
	uint64_t stack[EXPRESSION_DEPTH];
	size_t depth;
};

static bool read_word(struct stack_memory *memory, uint64_t address, uint64_t *value)
{
	if (address == 0 || !stack_can_read(memory, address))
		return false;
	*value = *(const uint64_t *)address;
	return true;
}

static bool push(struct evaluation *evaluation, uint64_t value)
{
	if (evaluation->depth == EXPRESSION_DEPTH)
		return false;
	evaluation->stack[evaluation->depth++] = value;
	return true;
}

static bool apply_binary(struct evaluation *evaluation, uint8_t operation)
{
	if (evaluation->depth < 2)
		return false;

	uint64_t right = evaluation->stack[--evaluation->depth], left = evaluation->stack[--evaluation->depth];

	switch (operation) {
	case DW_OP_plus:
		return push(evaluation, left + right);
	case DW_OP_minus:
		return push(evaluation, left - right);
	case DW_OP_mul:
		return push(evaluation, left * right);
	case DW_OP_and:
		return push(evaluation, left & right);
	case DW_OP_shl:
		return push(evaluation, left << right % 64);
	case DW_OP_ge:
		return push(evaluation, (int64_t)left >= (int64_t)right);
	default:
		return false;
	}
}

static bool push_other_register(struct evaluation *evaluation, const uint8_t **next)
{
	uint64_t value = 0;

	return cpu_read_other_register(cfi_read_unsigned(next), &value) &&
	       push(evaluation, value + cfi_read_signed(next));
}

/* Knows the operations that compilers, linkers, glibc and OpenSSL put into call frame information. */
static bool evaluate(struct stack_memory *memory, const uint8_t *next, const struct registers *registers, uint64_t cfa,
                     uint64_t *result)
{
	struct evaluation evaluation = { .stack = { cfa }, .depth = 1 };
	uint64_t size = cfi_read_unsigned(&next);
	bool ok = true;

	for (const uint8_t *end = next + size; ok && next < end;) {
		uint8_t operation = *next++;
		uint64_t *top = &evaluation.stack[evaluation.depth - 1];

		if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
			ok = push(&evaluation, operation - DW_OP_lit0);
		else if (operation >= DW_OP_breg0 && operation < DW_OP_breg0 + DWARF_REGISTERS)
			ok = push(&evaluation, registers->values[operation - DW_OP_breg0] + cfi_read_signed(&next));
		else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s)
			ok = push(&evaluation,
			          cfi_read_fixed(&next, (size_t)1 << (operation - DW_OP_const1u) / 2, operation % 2));
		else if (operation == DW_OP_constu || operation == DW_OP_consts)
			ok = push(&evaluation, operation == DW_OP_constu ? cfi_read_unsigned(&next)
			                                                 : (uint64_t)cfi_read_signed(&next));
		else if (operation == DW_OP_bregx)
			ok = push_other_register(&evaluation, &next);
		else if (operation == DW_OP_deref)
			ok = read_word(memory, *top, top);
		else if (operation == DW_OP_plus_uconst)
			*top += cfi_read_unsigned(&next);
		else if (operation == DW_OP_drop)
			ok = --evaluation.depth > 0;
		else
			ok = apply_binary(&evaluation, operation);
	}
	if (ok)
		*result = evaluation.stack[evaluation.depth - 1];
	return ok;
}

static bool recover(struct stack_memory *memory, const struct cfi_row *row, struct cfi_rule rule,
                    const struct registers *inner, uint64_t cfa, uint64_t *value)
{
	switch (rule.kind) {
	case CFI_SAME:
		return true;
	case CFI_AT_OFFSET:
		return read_word(memory, cfa + rule.value, value);
	case CFI_IS_OFFSET:
		*value = cfa + rule.value;
		return true;
	case CFI_IN_REGISTER:
		*value = inner->values[(uint32_t)rule.value % DWARF_REGISTERS];
		return (uint32_t)rule.value < DWARF_REGISTERS;
	case CFI_AT_EXPRESSION:
		return evaluate(memory, row->expressions + rule.value, inner, cfa, value) &&
		       read_word(memory, *value, value);
	case CFI_IS_EXPRESSION:
		return evaluate(memory, row->expressions + rule.value, inner, cfa, value);
	default:
		return false;
	}
}

static void correct_known_faults(struct stack_memory *memory, struct cfi_rule return_address,
                                 const struct registers *inner, struct registers *outer)
{
	uint64_t fp = inner->values[DWARF_FRAME_POINTER], *sp = &outer->values[DWARF_STACK_POINTER];

	/* Where a function saves SVE registers, gcc 14 gives the place of its frame record by an SP that has moved. */
	if (return_address.kind == CFI_AT_EXPRESSION && fp >= inner->values[DWARF_STACK_POINTER] && fp < *sp &&
	    read_word(memory, fp, &outer->values[DWARF_FRAME_POINTER]))
		read_word(memory, fp + sizeof(fp), &outer->values[DWARF_RETURN_ADDRESS]);
	/* In glibc's lazy binding, the CFA leaves out what the PLT has pushed. */
	if (return_address.kind == CFI_AT_OFFSET && return_address.value >= 0)
		*sp += return_address.value + sizeof(uint64_t);
}

static bool step_by_row(struct stack_memory *memory, const struct cfi_row *row, struct registers *registers)
{
	struct registers inner = *registers;
	struct cfi_rule rule = row->rules.cfa;
	uint64_t cfa = inner.values[rule.base % DWARF_REGISTERS] + rule.value;

	if ((rule.kind != CFI_IN_REGISTER &&
	     !(rule.kind == CFI_IS_EXPRESSION && recover(memory, row, rule, &inner, 0, &cfa))) ||
	    (row->rules.registers[row->return_column].kind == CFI_SAME && !inner.is_interrupted))
		return false;
	registers->values[DWARF_STACK_POINTER] = cfa;
	for (int number = 0; number < DWARF_REGISTERS; number++)
		if (!recover(memory, row, row->rules.registers[number], &inner, cfa, &registers->values[number]))
			registers->values[number] = 0;
	if (!PUSHES_RETURN_ADDRESS && !row->is_signal_frame)
		correct_known_faults(memory, row->rules.registers[row->return_column], &inner, registers);
	registers->ip = cpu_strip_signature(registers->values[row->return_column]) + row->is_signal_frame;
	registers->is_interrupted = row->is_signal_frame;
	registers->has_inexact_sp = false;
	return registers->values[DWARF_STACK_POINTER] != inner.values[DWARF_STACK_POINTER] || registers->ip != inner.ip;
}

/* `gap` is as in rule_cache.h, or 0 if it is not known. */
static bool step_by_frame_pointer(struct stack_memory *memory, struct registers *registers, uint64_t gap)
{
	uint64_t *values = registers->values, fp = values[DWARF_FRAME_POINTER], cfa = fp + FRAME_RECORD_BYTES + gap;

	if (cfa - gap <= values[DWARF_STACK_POINTER] || !stack_may_follow(memory, values[DWARF_STACK_POINTER], cfa) ||
	    !read_word(memory, fp, &values[DWARF_FRAME_POINTER]) ||
	    !read_word(memory, fp + sizeof(fp), &values[DWARF_RETURN_ADDRESS]))
		return false;
	values[DWARF_STACK_POINTER] = cfa;
	registers->ip = cpu_strip_signature(values[DWARF_RETURN_ADDRESS]);
	registers->is_interrupted = false;
	registers->has_inexact_sp = !PUSHES_RETURN_ADDRESS && gap == 0;
	return true;
}

/* For a frame whose SP is not known. */
static bool step_by_frame_record(struct stack_memory *memory, const struct cfi_row *row, struct registers *registers)
{
	struct cfi_rule fp = row->rules.registers[DWARF_FRAME_POINTER];
	struct cfi_rule return_address = row->rules.registers[row->return_column];
	bool has_record = !row->is_signal_frame && fp.kind == CFI_AT_OFFSET && fp.value <= -FRAME_RECORD_BYTES &&
	                  return_address.value == fp.value + (int)sizeof(uint64_t);

	return return_address.kind == CFI_AT_OFFSET &&
	       step_by_frame_pointer(memory, registers, has_record ? -fp.value - FRAME_RECORD_BYTES : 0);
}

static bool step_out_of_stub(struct registers *registers)
{
	struct code_range code = link_map_constant_segment_at(registers->ip - 1);

	if (!cpu_is_in_stub(registers->ip - 1, code.start, code.start + code.size))
		return false;
	registers->ip = cpu_strip_signature(registers->values[DWARF_RETURN_ADDRESS]);
	registers->is_interrupted = false;
	return true;
}

static bool step(struct stack_memory *memory, struct registers *registers)
{
	struct cfi_row row;
	enum cfi_result result = cfi_find_row(registers->ip - 1, &row);
	bool has_stepped = false;

	if (result == CFI_MISSING)
		has_stepped = (registers->is_interrupted && step_out_of_stub(registers)) ||
		              step_by_frame_pointer(memory, registers, 0);
	else if (result == CFI_FOUND && registers->has_inexact_sp && row.rules.cfa.base != DWARF_FRAME_POINTER)
		has_stepped = step_by_frame_record(memory, &row, registers);
	else if (result == CFI_FOUND)
		has_stepped = step_by_row(memory, &row, registers);
	return has_stepped && is_code_address(registers->ip);
}

/* Unwind rules leave this out once there is a frame pointer. With stack clash protection it is taken page by page. */
uint64_t unwind_prologue_bytes(uint64_t ip)
{
	enum { PROLOGUE_BYTES = 96, MAX_STEP_BYTES = 1 << 20 };
	struct cfi_row row;
	uint64_t total = 0;

	if (cfi_find_row(ip - 1, &row) != CFI_FOUND ||
	    !code_range_holds(link_map_constant_segment_at(ip - 1), (uintptr_t)row.function))
		return 0;

	const uint8_t *end = (const uint8_t *)MIN(ip, (uintptr_t)row.function + PROLOGUE_BYTES);

	for (const uint8_t *at = row.function; at < end; at++) {
		uint32_t bytes = cpu_stack_step(at, end);

		total += bytes <= MAX_STEP_BYTES ? bytes : 0;
	}
	return total;
}

NOINLINE struct frame_list unwind_complex(struct stack_memory *memory, struct caller caller)
{
	struct registers registers = { 0 };
	struct frame_list list = { 0 };

	registers.ip = cpu_read_registers(registers.values);
	for (int skipped = 0; registers.values[DWARF_STACK_POINTER] != caller_sp(caller); skipped++) {
		if (skipped == MAX_SHIM_FRAMES || !step(memory, &registers))
			return stack_list_only(memory, caller);
	}
	do {
		list.cut = list.count == LIMIT_STACK_FRAMES;
		if (!list.cut)
			memory->walked[list.count++] =
				(struct walked_frame){ registers.values[DWARF_STACK_POINTER], registers.ip,
				                       registers.values[DWARF_FRAME_POINTER], 0 };
	} while (!list.cut && step(memory, &registers));
	return list;
}
