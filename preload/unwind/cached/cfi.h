/*
 * DWARF call frame information, read from the .eh_frame of loaded modules. libunwind can do this too, but only after
 * a dlopen that allocates, and with locks, a pipe and two system calls per frame, which are unsafe in another's
 * process.
 */
#pragma once
#include "preload/arch/cpu.h"

enum cfi_rule_kind {
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_AT_OFFSET, /* saved at CFA + value */
	CFI_IS_OFFSET,
	CFI_IN_REGISTER,   /* for the CFA: register `base` plus value */
	CFI_AT_EXPRESSION, /* value is the expression's distance from the row's `expressions` */
	CFI_IS_EXPRESSION,
};

struct cfi_rule {
	int32_t value;
	uint8_t kind, base;
};

struct cfi_rules {
	struct cfi_rule cfa, registers[DWARF_REGISTERS];
};

/* How to get from a frame at one address to its caller. */
struct cfi_row {
	struct cfi_rules rules;
	const uint8_t *expressions;
	const uint8_t *function; /* its first instruction */
	uint8_t return_column;   /* the register whose rule gives the return address */
	bool is_signal_frame;
	bool is_signed; /* the function signs its return address, here or before */
};

enum cfi_result {
	CFI_FOUND,
	CFI_MISSING,
	CFI_NO_CALLER, /* missing too, and the frame pointer leads to no caller */
};

enum cfi_result cfi_find_row(uintptr_t address, struct cfi_row *row);

uint64_t cfi_read_unsigned(const uint8_t **next);
int64_t cfi_read_signed(const uint8_t **next);

/* A little-endian number of 1, 2, 4 or 8 bytes. */
uint64_t cfi_read_fixed(const uint8_t **next, size_t bytes, bool is_signed);
