/*
 * A jump takes five bytes, and most functions start with shorter instructions. So the patch replaces the first one that
 * is long enough, and its trampoline undoes those before it. Failing that, a jump of two bytes leads to one that is
 * placed in padding nearby.
 */
#include "recorder/attach/arch/entry_patch.h"

#include <capstone/capstone.h>
#include <string.h>

enum { CALL = 0xe8, JUMP = 0xe9, JUMP_BYTES = 5, SHORT_JUMP = 0xeb, SHORT_JUMP_BYTES = 2, BREAKPOINT = 0xcc };
enum { MAX_PROLOGUE_BYTES = 64, MAX_DECODED_BYTES = 32 << 10, NEARBY_BYTES = 256, CODE_ALIGNMENT = 8 };

/* In the order of their encoding. */
enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, REGISTER_COUNT = 16 };

struct listing {
	cs_insn *items;
	size_t count;
};

struct function {
	csh decoder;
	const struct image *module;
	struct listing code;
	size_t undoable_count; /* of its first instructions */
};

static struct listing decode(const struct function *function, uint64_t start, uint64_t end)
{
	size_t size = MIN(MIN(end, function->module->code.end) - start, MAX_DECODED_BYTES);
	AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
	struct listing listing = { 0 };

	if (target_read(function->module->target, start, bytes, size))
		listing.count = cs_disasm(function->decoder, bytes, size, start, 0, &listing.items);
	return listing;
}

static void listing_free(struct listing listing)
{
	if (listing.count)
		cs_free(listing.items, listing.count);
}

static const cs_x86_op *operand(const cs_insn *instruction, int index)
{
	return &instruction->detail->x86.operands[index];
}

/* The general register that an operand is, or is part of; -1 for anything else. */
static int register_of(const cs_x86_op *value)
{
#define LEGACY(name, low)                                                                                              \
	{                                                                                                              \
		X86_REG_R##name, X86_REG_E##name, X86_REG_##name, X86_REG_##low                                        \
	}
#define NUMBERED(n)                                                                                                    \
	{                                                                                                              \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                                        \
	}
	static const x86_reg names[REGISTER_COUNT][4] = {
		LEGACY(AX, AL),  LEGACY(CX, CL),  LEGACY(DX, DL), LEGACY(BX, BL), LEGACY(SP, SPL), LEGACY(BP, BPL),
		LEGACY(SI, SIL), LEGACY(DI, DIL), NUMBERED(8),    NUMBERED(9),    NUMBERED(10),    NUMBERED(11),
		NUMBERED(12),    NUMBERED(13),    NUMBERED(14),   NUMBERED(15),
	};

	for (int number = 0; value->type == X86_OP_REG && number < REGISTER_COUNT; number++)
		for (size_t width = 0; width < LENGTH(names[0]); width++)
			if (names[number][width] == value->reg)
				return number;
	return -1;
}

static bool is_in_group(const cs_insn *instruction, uint8_t group)
{
	return memchr(instruction->detail->groups, group, instruction->detail->groups_count);
}

static bool is_direct_jump(const cs_insn *instruction)
{
	return is_in_group(instruction, X86_GRP_JUMP) && operand(instruction, 0)->type == X86_OP_IMM;
}

static bool is_jumped_into(struct listing listing, struct address_range range)
{
	for (const cs_insn *each = listing.items; each < listing.items + listing.count; each++)
		if (is_direct_jump(each) && address_range_holds(range, operand(each, 0)->imm))
			return true;
	return false;
}

static bool lowers_stack(const cs_insn *instruction)
{
	return instruction->id == X86_INS_SUB && operand(instruction, 0)->type == X86_OP_REG &&
	       operand(instruction, 0)->reg == X86_REG_RSP && operand(instruction, 1)->type == X86_OP_IMM;
}

/* The registers that an instruction changes, if it changes nothing else but the flags; otherwise all of them. */
static unsigned changed_registers(const cs_insn *instruction)
{
	int first = register_of(operand(instruction, 0));

	switch (instruction->id) {
	case X86_INS_ENDBR64:
	case X86_INS_NOP:
	case X86_INS_CMP:
	case X86_INS_TEST:
		return 0;
	case X86_INS_MUL:
		return 1u << RAX | 1u << RDX;
	case X86_INS_MOV:
	case X86_INS_MOVZX:
	case X86_INS_MOVSXD:
	case X86_INS_LEA:
	case X86_INS_ADD:
	case X86_INS_SUB:
	case X86_INS_AND:
	case X86_INS_OR:
	case X86_INS_XOR:
	case X86_INS_NEG:
	case X86_INS_NOT:
	case X86_INS_SHL:
	case X86_INS_SHR:
	case X86_INS_SETO:
		return first >= 0 ? 1u << first : ~0u;
	default:
		return ~0u;
	}
}

/* An instruction can be undone if all that it spoils is scratch, or has been pushed. */
static size_t count_undoable(struct listing code, unsigned argument_count)
{
	static const int arguments[] = { RDI, RSI, RDX, RCX, R8, R9 };
	unsigned spare = 1u << RAX | 1u << R10 | 1u << R11, spoiled = 0;
	size_t count = 0;

	for (size_t i = argument_count; i < LENGTH(arguments); i++)
		spare |= 1u << arguments[i];
	for (; count < code.count && code.items[count].address - code.items[0].address < MAX_PROLOGUE_BYTES; count++) {
		const cs_insn *instruction = &code.items[count];
		int pushed = instruction->id == X86_INS_PUSH ? register_of(operand(instruction, 0)) : -1;

		if (pushed >= 0 && pushed != RSP && operand(instruction, 0)->size == sizeof(uint64_t))
			spare |= 1u << pushed;
		else if (!lowers_stack(instruction))
			spoiled |= changed_registers(instruction);
		if (spoiled & ~spare)
			break;
	}
	return count;
}

/* The condition of a jump, as its opcode holds it; -1 if it is no such jump. */
static int condition_of(const cs_insn *jump)
{
	const uint8_t *opcode = jump->detail->x86.opcode;

	if ((opcode[0] & 0xf0) == 0x70)
		return opcode[0] & 0xf;
	return opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80 ? opcode[1] & 0xf : -1;
}

static bool can_be_moved(const cs_insn *instruction)
{
	if (instruction->bytes[0] == CALL)
		return true;
	if (is_direct_jump(instruction))
		return instruction->id == X86_INS_JMP || condition_of(instruction) >= 0;
	return !is_in_group(instruction, X86_GRP_CALL) && !is_in_group(instruction, X86_GRP_INT) &&
	       !is_in_group(instruction, X86_GRP_BRANCH_RELATIVE) && instruction->id != X86_INS_SYSCALL;
}

static bool is_site(const struct function *function, size_t index, size_t size)
{
	const cs_insn *first = function->code.items, *site = first + index;

	return site->size >= size && can_be_moved(site) &&
	       !is_jumped_into(function->code,
	                       (struct address_range){ first->address + 1, site->address + site->size });
}

static bool is_edited(const struct entry_patches *patches, struct address_range range)
{
	vec_for(edit, &patches->edits)
		if (edit->address < range.end && range.start < edit->address + edit->size)
			return true;
	return false;
}

static bool is_filler(const cs_insn *instruction)
{
	return instruction->id == X86_INS_NOP || instruction->id == X86_INS_INT3;
}

/* Filler that aligns code and is never run: nothing falls or jumps into it, and no function starts in it. */
static struct address_range padding_after(const struct function *function, struct listing nearby, size_t index)
{
	const cs_insn *last = &nearby.items[index];
	struct address_range run = { last->address + last->size, last->address + last->size };

	while (++index < nearby.count && is_filler(&nearby.items[index]))
		run.end += nearby.items[index].size;
	if (run.start == run.end || run.end % CODE_ALIGNMENT != 0 || is_filler(last))
		return (struct address_range){ 0 };

	bool is_dead_end = last->id == X86_INS_JMP || last->id == X86_INS_RET || last->id == X86_INS_UD2 ||
	                   (last->id == X86_INS_CALL && image_function_start(function->module, run.end) == run.end);

	if (!is_dead_end || is_jumped_into(nearby, run) || is_jumped_into(function->code, run) ||
	    image_function_start(function->module, run.end - 1) >= run.start)
		return (struct address_range){ 0 };
	return run;
}

/* The nearest, which leaves the rest to the neighbouring functions. */
static uint64_t find_padding(const struct entry_patches *patches, const struct function *function,
                             struct listing nearby, const cs_insn *site)
{
	int64_t from = (int64_t)site->address + SHORT_JUMP_BYTES, best = 0;

	for (size_t i = 0; i < nearby.count; i++) {
		if (nearby.items[i].address + NEARBY_BYTES < site->address)
			continue;

		struct address_range run = padding_after(function, nearby, i);
		uint64_t at = run.start;

		while (at + JUMP_BYTES <= run.end && is_edited(patches, (struct address_range){ at, at + JUMP_BYTES }))
			at++;

		int64_t distance = (int64_t)at - from;

		if (at + JUMP_BYTES <= run.end && distance == (int8_t)distance && labs(distance) < labs(best - from))
			best = (int64_t)at;
	}
	return best;
}

static uint64_t next_address(const struct entry_patches *patches)
{
	return patches->trampolines_at + patches->trampolines.count;
}

static void emit(struct entry_patches *patches, const void *bytes, size_t size)
{
	buffer_bytes(&patches->trampolines, bytes, size);
}

/* `opcode` is followed by the distance to `destination`. */
static void emit_jump(struct entry_patches *patches, const uint8_t *opcode, size_t size, uint64_t destination)
{
	int32_t distance = (int32_t)(destination - (next_address(patches) + size + sizeof(distance)));

	emit(patches, opcode, size);
	emit(patches, &distance, sizeof(distance));
}

/* It returns to the function itself, which unwinders know. */
static void emit_call(struct entry_patches *patches, const cs_insn *call)
{
	uint64_t return_address = call->address + call->size;

	emit(patches, "\xff\x35\x05\x00\x00\x00", 6); /* push the word that follows the jump */
	emit_jump(patches, (uint8_t[]){ JUMP }, 1, operand(call, 0)->imm);
	emit(patches, &return_address, sizeof(return_address));
}

static void emit_moved(struct entry_patches *patches, const cs_insn *instruction)
{
	const cs_x86 *parts = &instruction->detail->x86;
	uint8_t bytes[sizeof(instruction->bytes)];

	if (instruction->bytes[0] == CALL) {
		emit_call(patches, instruction);
		return;
	}
	if (is_direct_jump(instruction)) {
		if (instruction->id == X86_INS_JMP)
			emit_jump(patches, (uint8_t[]){ JUMP }, 1, parts->operands[0].imm);
		else
			emit_jump(patches, (uint8_t[]){ 0x0f, 0x80 | condition_of(instruction) }, 2,
			          parts->operands[0].imm);
		return;
	}
	memcpy(bytes, instruction->bytes, sizeof(bytes));
	for (const cs_x86_op *value = parts->operands; value < parts->operands + parts->op_count; value++) {
		if (value->type != X86_OP_MEM || value->mem.base != X86_REG_RIP)
			continue;

		int32_t distance = (int32_t)(value->mem.disp + instruction->address - next_address(patches));

		memcpy(bytes + parts->encoding.modrm_offset + 1, &distance, sizeof(distance));
	}
	emit(patches, bytes, instruction->size);
}

static void emit_undone(struct entry_patches *patches, const cs_insn *instruction)
{
	enum { HIGH_REGISTER = 0x41, POP = 0x58 };

	if (lowers_stack(instruction)) {
		int32_t bytes = (int32_t)operand(instruction, 1)->imm;

		emit(patches, "\x48\x81\xc4", 3); /* add $bytes, %rsp */
		emit(patches, &bytes, sizeof(bytes));
	} else if (instruction->id == X86_INS_PUSH) {
		int number = register_of(operand(instruction, 0));

		if (number >= R8)
			emit(patches, (uint8_t[]){ HIGH_REGISTER }, 1);
		emit(patches, (uint8_t[]){ POP + number % 8 }, 1);
	}
}

static void add_jump(struct entry_patches *patches, uint64_t address, uint8_t size, uint64_t destination)
{
	struct code_edit edit = { .address = address, .size = size };
	size_t jump_bytes = size >= JUMP_BYTES ? JUMP_BYTES : SHORT_JUMP_BYTES;
	int32_t distance = (int32_t)(destination - (address + jump_bytes));

	memset(edit.bytes, BREAKPOINT, sizeof(edit.bytes));
	edit.bytes[0] = size >= JUMP_BYTES ? JUMP : SHORT_JUMP;
	memcpy(edit.bytes + 1, &distance, jump_bytes - 1);
	vec_push(&patches->edits, edit);
}

/* `padding` is 0 if the instruction has room for the whole jump. */
static uint64_t patch(struct entry_patches *patches, const struct function *function, size_t index, uint64_t padding,
                      uint64_t destination)
{
	const cs_insn *first = function->code.items, *site = first + index;

	if (padding)
		add_jump(patches, padding, JUMP_BYTES, next_address(patches));
	add_jump(patches, site->address, site->size, padding ?: next_address(patches));
	for (size_t left = index; left > 0; left--)
		emit_undone(patches, &first[left - 1]);
	emit_jump(patches, (uint8_t[]){ JUMP }, 1, destination);

	uint64_t original = next_address(patches);

	for (const cs_insn *each = first; each <= site; each++)
		emit_moved(patches, each);
	emit_jump(patches, (uint8_t[]){ JUMP }, 1, site->address + site->size);
	return original;
}

static uint64_t patch_through_padding(struct entry_patches *patches, const struct function *function, size_t site_count,
                                      uint64_t destination)
{
	uint64_t entry = function->code.items[0].address, original = 0, padding;
	/* Only from a function's start is it certain where the instructions begin. */
	uint64_t start = image_function_start(function->module, entry - NEARBY_BYTES / 2);
	struct listing nearby =
		decode(function, start && entry - start < MAX_DECODED_BYTES / 2 ? start : entry, entry + NEARBY_BYTES);

	for (size_t i = 0; i < site_count && !original; i++)
		if (is_site(function, i, SHORT_JUMP_BYTES) &&
		    (padding = find_padding(patches, function, nearby, &function->code.items[i])))
			original = patch(patches, function, i, padding, destination);
	listing_free(nearby);
	return original;
}

static uint64_t patch_function(struct entry_patches *patches, const struct function *function, uint64_t destination)
{
	size_t site_count = MIN(function->undoable_count + 1, function->code.count);

	for (size_t i = 0; i < site_count; i++)
		if (is_site(function, i, JUMP_BYTES))
			return patch(patches, function, i, 0, destination);
	return site_count ? patch_through_padding(patches, function, site_count, destination) : 0;
}

uint64_t entry_patch_add(struct entry_patches *patches, const struct image *module, struct address_range range,
                         unsigned argument_count, uint64_t destination)
{
	struct function function = { .module = module };

	if (!address_range_holds(module->code, range.start) ||
	    cs_open(CS_ARCH_X86, CS_MODE_64, &function.decoder) != CS_ERR_OK)
		return 0;
	cs_option(function.decoder, CS_OPT_DETAIL, CS_OPT_ON);
	function.code = decode(&function, range.start, range.end);
	function.undoable_count = count_undoable(function.code, argument_count);

	uint64_t original = patch_function(patches, &function, destination);

	listing_free(function.code);
	cs_close(&function.decoder);
	return original;
}

uint64_t entry_patch_add_far_jump(struct entry_patches *patches, uint64_t entry, uint64_t value, bool keeps_arguments)
{
	uint64_t start = next_address(patches);

	if (keeps_arguments)
		emit(patches, "\xff\x35\x0e\x00\x00\x00", 6); /* push the word after the next one */
	else
		emit(patches, "\x4c\x8b\x0d\x0e\x00\x00\x00", 7); /* load that into r9 */
	emit(patches, "\xff\x25\x00\x00\x00\x00", 6);             /* jump to where the next word says */
	emit(patches, &entry, sizeof(entry));
	emit(patches, &value, sizeof(value));
	return start;
}

/* Linux does not enforce endbr64 in programs. */
uint64_t entry_patch_add_pointer_to(struct entry_patches *patches UNUSED, uint64_t function)
{
	return function;
}
