#include "preload/unwind/cached/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "preload/link_maps.h"
#include "preload/runtimes/go.h"

enum { HEADER_VERSION = 1, FORMAT_MASK = 0x0f, BASE_MASK = 0x70, OPERAND_MASK = 0x3f, MAX_REMEMBERED = 4 };

/* On AArch64. Stripping a signature that is not there does no harm, so the state need not be followed. */
enum { CFA_TOGGLE_SIGNED_WITH_PC = 0x2c, CFA_TOGGLE_SIGNED = 0x2d };

struct search_entry {
	int32_t start, description;
};

/* An FDE, with what it takes from its CIE. */
struct description {
	uintptr_t start, size;
	uint64_t code_alignment, return_column;
	int64_t data_alignment;
	uint8_t pointer_encoding;
	bool has_augmentation, is_signal_frame;
	const uint8_t *common_program, *common_end, *program, *end;
};

uint64_t cfi_read_unsigned(const uint8_t **next)
{
	uint64_t value = 0;

	for (unsigned shift = 0;; shift += 7) {
		uint8_t byte = *(*next)++;

		value |= (uint64_t)(byte & 0x7f) << shift % 64;
		if (byte < 0x80)
			return value;
	}
}

static uint64_t sign_extend(uint64_t value, size_t bits)
{
	return bits >= 64 ? value : (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
}

int64_t cfi_read_signed(const uint8_t **next)
{
	const uint8_t *start = *next;
	uint64_t value = cfi_read_unsigned(next);

	return (int64_t)sign_extend(value, 7 * (*next - start));
}

uint64_t cfi_read_fixed(const uint8_t **next, size_t bytes, bool is_signed)
{
	uint64_t value = 0;

	for (size_t i = 0; i < bytes; i++)
		value |= (uint64_t) * (*next)++ << 8 * i;
	return is_signed ? sign_extend(value, 8 * bytes) : value;
}

static uintptr_t read_pointer(const uint8_t **next, uint8_t encoding)
{
	uintptr_t base = (encoding & BASE_MASK) == DW_EH_PE_pcrel ? (uintptr_t)*next : 0;
	bool is_signed = encoding & DW_EH_PE_signed;

	if (encoding == DW_EH_PE_omit)
		return 0;
	switch (encoding & FORMAT_MASK & ~DW_EH_PE_signed) {
	case DW_EH_PE_uleb128:
		return base + (is_signed ? (uint64_t)cfi_read_signed(next) : cfi_read_unsigned(next));
	case DW_EH_PE_udata2:
		return base + cfi_read_fixed(next, 2, is_signed);
	case DW_EH_PE_udata4:
		return base + cfi_read_fixed(next, 4, is_signed);
	default:
		return base + cfi_read_fixed(next, 8, false);
	}
}

/* Reads an entry's length and returns its end; NULL for the 64-bit form, which no linker writes here. */
static const uint8_t *read_entry_end(const uint8_t **next)
{
	uint64_t length = cfi_read_fixed(next, 4, false);

	return length == 0 || length == UINT32_MAX ? NULL : *next + length;
}

static void skip_personality(const uint8_t **next)
{
	uint8_t encoding = *(*next)++;

	read_pointer(next, encoding);
}

static bool read_common(const uint8_t *next, struct description *description)
{
	description->common_end = read_entry_end(&next);
	if (!description->common_end || cfi_read_fixed(&next, 4, false) != 0)
		return false;

	uint8_t version = *next++;
	const char *augmentation = (const char *)next;

	next += strlen(augmentation) + 1;
	description->code_alignment = cfi_read_unsigned(&next);
	description->data_alignment = cfi_read_signed(&next);
	description->return_column = version == 1 ? *next++ : cfi_read_unsigned(&next);
	if (description->return_column >= DWARF_REGISTERS)
		return false;
	description->has_augmentation = augmentation[0] == 'z';

	uint64_t augmentation_bytes = description->has_augmentation ? cfi_read_unsigned(&next) : 0;

	description->common_program = next + augmentation_bytes;
	for (const char *letter = augmentation + description->has_augmentation; *letter; letter++) {
		if (*letter == 'S')
			description->is_signal_frame = true;
		else if (*letter == 'R')
			description->pointer_encoding = *next++;
		else if (*letter == 'L')
			next++;
		else if (*letter == 'P')
			skip_personality(&next);
		else if (*letter != 'B' && *letter != 'G') /* signed with the second key; with tagged locals */
			return false;
	}
	return true;
}

static bool read_description(const uint8_t *next, struct description *description)
{
	*description = (struct description){ .end = read_entry_end(&next) };

	const uint8_t *common = next;

	if (!description->end || !read_common(common - cfi_read_fixed(&next, 4, false), description))
		return false;
	description->start = read_pointer(&next, description->pointer_encoding);
	description->size = read_pointer(&next, description->pointer_encoding & FORMAT_MASK);

	uint64_t augmentation_bytes = description->has_augmentation ? cfi_read_unsigned(&next) : 0;

	description->program = next + augmentation_bytes;
	return true;
}

static enum cfi_result find_description(const uint8_t *header, uintptr_t address, struct description *description)
{
	const uint8_t *next = header + 4;

	if (header[0] != HEADER_VERSION || header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return CFI_MISSING;
	read_pointer(&next, header[1]);

	size_t count = read_pointer(&next, header[2]), after = 0;
	const struct search_entry *table = (const struct search_entry *)next;
	intptr_t wanted = (intptr_t)(address - (uintptr_t)header);

	for (size_t end = count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (table[middle].start <= wanted)
			after = middle + 1;
		else
			end = middle;
	}
	if (after > 0 && read_description(header + table[after - 1].description, description) &&
	    address - description->start < description->size)
		return CFI_FOUND;
	/* If the next address starts a function, no call led here: makecontext does this. */
	return after < count && table[after].start == wanted + 1 ? CFI_NO_CALLER : CFI_MISSING;
}

struct machine {
	const struct description *description;
	struct cfi_row *row;
	const uint8_t *next;
	uintptr_t location;
	struct cfi_rules initial, remembered[MAX_REMEMBERED];
	size_t remembered_count;
};

/* Rules for vector registers are of no use in unwinding. */
static void set_rule(struct machine *machine, uint64_t number, enum cfi_rule_kind kind, int64_t value)
{
	if (number < DWARF_REGISTERS)
		machine->row->rules.registers[number] = (struct cfi_rule){ .value = (int32_t)value, .kind = kind };
}

static void restore_rule(struct machine *machine, uint64_t number)
{
	if (number < DWARF_REGISTERS)
		machine->row->rules.registers[number] = machine->initial.registers[number];
}

static int32_t skip_expression(struct machine *machine)
{
	int32_t distance = (int32_t)(machine->next - machine->row->expressions);
	uint64_t size = cfi_read_unsigned(&machine->next);

	machine->next += size;
	return distance;
}

static int64_t read_factored(struct machine *machine, bool is_signed)
{
	int64_t value = is_signed ? cfi_read_signed(&machine->next) : (int64_t)cfi_read_unsigned(&machine->next);

	return value * machine->description->data_alignment;
}

static bool run_register_instruction(struct machine *machine, uint8_t opcode)
{
	uint64_t number = cfi_read_unsigned(&machine->next);

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_rule(machine, number, CFI_AT_OFFSET, read_factored(machine, opcode == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		set_rule(machine, number, CFI_IS_OFFSET, read_factored(machine, opcode == DW_CFA_val_offset_sf));
		return true;
	case DW_CFA_restore_extended:
		restore_rule(machine, number);
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		set_rule(machine, number, opcode == DW_CFA_undefined ? CFI_UNDEFINED : CFI_SAME, 0);
		return true;
	case DW_CFA_register:
		set_rule(machine, number, CFI_IN_REGISTER, (int64_t)cfi_read_unsigned(&machine->next));
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_rule(machine, number, opcode == DW_CFA_expression ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION,
		         skip_expression(machine));
		return true;
	case DW_CFA_GNU_args_size:
		return true;
	default:
		return false;
	}
}

static bool run_extended_instruction(struct machine *machine, uint8_t opcode)
{
	struct cfi_rule *cfa = &machine->row->rules.cfa;

	switch (opcode) {
	case DW_CFA_nop:
		return true;
	case CFA_TOGGLE_SIGNED:
	case CFA_TOGGLE_SIGNED_WITH_PC:
		machine->row->is_signed = true;
		return SIGNS_RETURN_ADDRESSES;
	case DW_CFA_set_loc:
		machine->location = read_pointer(&machine->next, machine->description->pointer_encoding);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location += machine->description->code_alignment *
		                     cfi_read_fixed(&machine->next, (size_t)1 << (opcode - DW_CFA_advance_loc1), false);
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->remembered_count++] = machine->row->rules;
		return true;
	case DW_CFA_restore_state:
		if (machine->remembered_count == 0)
			return false;
		machine->row->rules = machine->remembered[--machine->remembered_count];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		cfa->kind = CFI_IN_REGISTER;
		cfa->base = cfi_read_unsigned(&machine->next);
		if (opcode != DW_CFA_def_cfa_register)
			cfa->value = opcode == DW_CFA_def_cfa ? (int32_t)cfi_read_unsigned(&machine->next)
			                                      : (int32_t)read_factored(machine, true);
		return true;
	case DW_CFA_def_cfa_offset:
		cfa->value = (int32_t)cfi_read_unsigned(&machine->next);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		cfa->value = (int32_t)read_factored(machine, true);
		return true;
	case DW_CFA_def_cfa_expression:
		*cfa = (struct cfi_rule){ .value = skip_expression(machine), .kind = CFI_IS_EXPRESSION };
		return true;
	default:
		return run_register_instruction(machine, opcode);
	}
}

static bool run(struct machine *machine, const uint8_t *program, const uint8_t *end, uintptr_t address)
{
	for (machine->next = program; machine->next < end && machine->location <= address;) {
		uint8_t opcode = *machine->next++, operand = opcode & OPERAND_MASK;

		if (opcode - operand == DW_CFA_advance_loc)
			machine->location += operand * machine->description->code_alignment;
		else if (opcode - operand == DW_CFA_offset)
			set_rule(machine, operand, CFI_AT_OFFSET, read_factored(machine, false));
		else if (opcode - operand == DW_CFA_restore)
			restore_rule(machine, operand);
		else if (!run_extended_instruction(machine, opcode))
			return false;
	}
	return true;
}

static bool is_signal_return(uintptr_t code)
{
	struct code_range segment = link_map_constant_segment_at(code);

	return code_range_holds(segment, code + SIGNAL_RETURN_BYTES - 1) &&
	       memcmp((const void *)code, SIGNAL_RETURN_CODE, SIGNAL_RETURN_BYTES) == 0;
}

static void describe_signal_frame(struct cfi_row *row)
{
	*row = (struct cfi_row){ .rules.cfa = { .kind = CFI_IN_REGISTER, .base = DWARF_STACK_POINTER },
		                 .return_column = DWARF_PROGRAM_COUNTER,
		                 .is_signal_frame = true };
	for (int number = 0; number < DWARF_REGISTERS; number++)
		row->rules.registers[number] =
			(struct cfi_rule){ .value = SIGNAL_FRAME_REGISTERS_AT + number * (int)sizeof(uint64_t),
			                   .kind = CFI_AT_OFFSET };
}

enum cfi_result cfi_find_row(uintptr_t address, struct cfi_row *row)
{
	if (SIGNAL_RETURN_BYTES != 0 && is_signal_return((address + 1) & -(uintptr_t)RETURN_ADDRESS_ALIGNMENT)) {
		describe_signal_frame(row);
		return CFI_FOUND;
	}

	const uint8_t *table = link_map_unwind_table_at(address);
	struct description description;

	if (!table)
		return CFI_MISSING;

	enum cfi_result result = find_description(table, address, &description);

	if (result != CFI_FOUND)
		return go_hides_callers(address) ? CFI_NO_CALLER : result;
	*row = (struct cfi_row){ .expressions = table,
		                 .function = (const uint8_t *)description.start,
		                 .return_column = description.return_column,
		                 .is_signal_frame = description.is_signal_frame };

	struct machine machine = { .description = &description, .row = row, .location = description.start };

	if (!run(&machine, description.common_program, description.common_end, address))
		return CFI_MISSING;
	machine.initial = row->rules;
	return run(&machine, description.program, description.end, address) ? CFI_FOUND : CFI_MISSING;
}
