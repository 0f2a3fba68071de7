#include "preload/unwind/cached/unwind_complex.h"

#include <dwarf.h>

#include "preload/link_maps.h"
#include "preload/unwind/cached/cfi.h"

enum { EXPRESSION_DEPTH = 8, MAX_SHIM_FRAMES = 16 };

struct registers {
	uint64_t values[DWARF_REGISTERS];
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

static bool step_by_row(struct stack_memory *memory, const struct cfi_row *row, struct registers *registers)
{
	struct registers inner = *registers;
	struct cfi_rule rule = row->rules.cfa;
	uint64_t cfa = inner.values[rule.base % DWARF_REGISTERS] + rule.value;

	if (rule.kind != CFI_IN_REGISTER &&
	    !(rule.kind == CFI_IS_EXPRESSION && recover(memory, row, rule, &inner, 0, &cfa)))
		return false;
	registers->values[DWARF_STACK_POINTER] = cfa;
	for (int number = 0; number < DWARF_REGISTERS; number++)
		if (!recover(memory, row, row->rules.registers[number], &inner, cfa, &registers->values[number]))
			registers->values[number] = 0;
	return registers->values[DWARF_STACK_POINTER] != inner.values[DWARF_STACK_POINTER] ||
	       registers->values[DWARF_RETURN_ADDRESS] != inner.values[DWARF_RETURN_ADDRESS];
}

static bool step_by_frame_pointer(struct stack_memory *memory, struct registers *registers)
{
	uint64_t *values = registers->values, fp = values[DWARF_FRAME_POINTER], cfa = fp + 2 * sizeof(fp);

	if (cfa <= values[DWARF_STACK_POINTER] || !stack_may_follow(memory, values[DWARF_STACK_POINTER], cfa))
		return false;
	values[DWARF_STACK_POINTER] = cfa;
	return read_word(memory, fp, &values[DWARF_FRAME_POINTER]) &&
	       read_word(memory, fp + sizeof(fp), &values[DWARF_RETURN_ADDRESS]);
}

/* *ip is one past an address in the frame's current instruction. Only a signal leaves that instruction yet to run. */
static bool step(struct stack_memory *memory, struct registers *registers, uint64_t *ip)
{
	struct cfi_row row;
	enum cfi_result result = cfi_find_row(*ip - 1, &row);

	if (result == CFI_TRAMPOLINE ||
	    !(result == CFI_FOUND ? step_by_row(memory, &row, registers) : step_by_frame_pointer(memory, registers)))
		return false;
	*ip = registers->values[DWARF_RETURN_ADDRESS] + (result == CFI_FOUND && row.is_signal_frame);
	return is_code_address(*ip);
}

/* A linker can make code execute-only. */
static bool is_readable_code(const uint8_t *code)
{
	const struct link_map *map = link_map_at((uintptr_t)code);
	struct segments all = map ? link_map_segments(map) : (struct segments){ 0 };

	for (size_t i = 0; i < all.count; i++)
		if (all.first[i].p_type == PT_LOAD && !(all.first[i].p_flags & PF_R))
			return false;
	return map;
}

/* Unwind rules leave this out once there is a frame pointer. With stack clash protection it is taken page by page. */
uint64_t unwind_prologue_bytes(uint64_t ip)
{
	enum { PROLOGUE_BYTES = 96, MAX_STEP_BYTES = 1 << 20 };
	struct cfi_row row;
	uint64_t total = 0;

	if (cfi_find_row(ip - 1, &row) != CFI_FOUND || !is_readable_code(row.function))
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
	uint64_t ip = cpu_read_registers(registers.values);

	for (int skipped = 0; registers.values[DWARF_STACK_POINTER] != (uintptr_t)(caller.frame + 2); skipped++) {
		if (skipped == MAX_SHIM_FRAMES || !step(memory, &registers, &ip))
			return stack_list_only(memory, caller);
	}
	do {
		list.cut = list.count == LIMIT_STACK_FRAMES;
		if (!list.cut)
			memory->walked[list.count++] =
				(struct walked_frame){ registers.values[DWARF_STACK_POINTER], ip,
				                       registers.values[DWARF_FRAME_POINTER], 0 };
	} while (!list.cut && step(memory, &registers, &ip));
	return list;
}
