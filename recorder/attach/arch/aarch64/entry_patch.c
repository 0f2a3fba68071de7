/*
 * Any instruction has room for a branch. The patch replaces a function's first one, or else its second if the first is
 * the landing pad that BTI requires. Only the few kinds that depend on their own address need decoding.
 */
#include "recorder/attach/arch/entry_patch.h"

#include <string.h>

enum { INSTRUCTION_BYTES = 4, MAX_DECODED_BYTES = 32 << 10, PAGE_BITS = 12 };
enum { BRANCH_BITS = 26, LOAD_BITS = 19, ADDRESS_BITS = 21, BIT_TEST_BITS = 14 }; /* of their distances */
enum { SIXTH_ARGUMENT = 5, VENEER_FIRST = 16, VENEER_SECOND = 17 };

#define BRANCH 0x14000000u
#define SIGN_WITH_KEY_A 0xd503233fu /* paciasp, which is a landing pad too */
#define SIGN_WITH_KEY_B 0xd503237fu
#define SIGN_TO_AUTHENTICATE 0x80u

struct instruction {
	uint64_t address;
	uint32_t bits;
};

static bool matches(struct instruction instruction, uint32_t mask, uint32_t value)
{
	return (instruction.bits & mask) == value;
}

static int64_t signed_field(uint32_t bits, unsigned lowest, unsigned width)
{
	return (int32_t)(bits << (32 - lowest - width)) >> (32 - width);
}

static bool fits(int64_t value, unsigned width)
{
	return value == signed_field((uint32_t)value, 0, width);
}

static bool signs(struct instruction instruction)
{
	return instruction.bits == SIGN_WITH_KEY_A || instruction.bits == SIGN_WITH_KEY_B;
}

static bool is_landing_pad(struct instruction instruction)
{
	return signs(instruction) || matches(instruction, 0xffffff3f, 0xd503241f); /* bti */
}

/* The width of a conditional branch's distance, or 0. */
static unsigned condition_width(struct instruction instruction)
{
	if (matches(instruction, 0xff000000, 0x54000000) || matches(instruction, 0x7e000000, 0x34000000))
		return LOAD_BITS;                                                /* b.cond; cbz and cbnz */
	return matches(instruction, 0x7e000000, 0x36000000) ? BIT_TEST_BITS : 0; /* tbz and tbnz */
}

/* Where a jump leads, or 0. */
static uint64_t jump_target(struct instruction instruction)
{
	unsigned width = condition_width(instruction);

	if (width)
		return instruction.address + signed_field(instruction.bits, 5, width) * INSTRUCTION_BYTES;
	return matches(instruction, 0xfc000000, BRANCH)
	               ? instruction.address + signed_field(instruction.bits, 0, BRANCH_BITS) * INSTRUCTION_BYTES
	               : 0;
}

static uint64_t next_address(const struct entry_patches *patches)
{
	return patches->trampolines_at + patches->trampolines.count;
}

static void emit(struct entry_patches *patches, uint32_t bits)
{
	buffer_bytes(&patches->trampolines, &bits, sizeof(bits));
}

/* 0 if it is too far. */
static uint32_t branch(uint64_t from, uint64_t to)
{
	int64_t distance = (int64_t)(to - from) / INSTRUCTION_BYTES;

	return fits(distance, BRANCH_BITS) ? BRANCH | (distance & ((1 << BRANCH_BITS) - 1)) : 0;
}

static bool emit_branch(struct entry_patches *patches, uint64_t to)
{
	uint32_t bits = branch(next_address(patches), to);

	emit(patches, bits);
	return bits;
}

/* adrp, then add. */
static bool emit_address(struct entry_patches *patches, uint32_t number, uint64_t address)
{
	int64_t pages = (int64_t)(address >> PAGE_BITS) - (int64_t)(next_address(patches) >> PAGE_BITS);

	emit(patches, 0x90000000 | (uint32_t)(pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | number);
	emit(patches, 0x91000000 | (address & 0xfff) << 10 | number << 5 | number);
	return fits(pages, ADDRESS_BITS) && number != 31;
}

/* adr and adrp */
static bool emit_moved_address(struct entry_patches *patches, struct instruction instruction)
{
	int64_t distance = signed_field(instruction.bits, 5, LOAD_BITS) * 4 + (instruction.bits >> 29 & 3);
	uint64_t address = instruction.bits >> 31 ? ((instruction.address >> PAGE_BITS) + distance) << PAGE_BITS
	                                          : instruction.address + distance;

	return emit_address(patches, instruction.bits & 31, address);
}

/* ldr of a general register from an address nearby */
static bool emit_moved_load(struct entry_patches *patches, struct instruction instruction)
{
	uint32_t number = instruction.bits & 31, is_wide = instruction.bits >> 30;
	bool is_in_reach =
		emit_address(patches, number, instruction.address + signed_field(instruction.bits, 5, LOAD_BITS) * 4);

	emit(patches, 0xb9400000 | is_wide << 30 | number << 5 | number);
	return is_in_reach;
}

/* A call would return to the trampoline, which no unwinder knows. A trap is a debugger's or a probe's breakpoint. */
static bool must_stay(struct instruction instruction)
{
	return matches(instruction, 0xfc000000, 0x94000000) || /* bl */
	       matches(instruction, 0xfee00000, 0xd6200000) || /* blr */
	       matches(instruction, 0xff000000, 0xd4000000) || /* svc, brk and the like */
	       matches(instruction, 0xffff0000, 0) ||          /* udf */
	       matches(instruction, 0x3b000000, 0x18000000) || /* the other loads from nearby */
	       matches(instruction, 0x3fc00000, 0x08400000) || /* a load that begins an exclusive access */
	       matches(instruction, 0x7c000000, 0x74000000) || /* compare and branch, from Armv9.6 on */
	       matches(instruction, 0xffff0000, 0xdac10000);   /* signing, which may involve its own address */
}

static bool emit_moved(struct entry_patches *patches, struct instruction instruction)
{
	unsigned width = condition_width(instruction);

	if (width) {
		/* The same test, which leads over the next instruction to the far branch. */
		emit(patches, (instruction.bits & ~(((1u << width) - 1) << 5)) | 2 << 5);
		emit(patches, BRANCH | 2);
	}
	if (jump_target(instruction))
		return emit_branch(patches, jump_target(instruction));
	if (matches(instruction, 0x1f000000, 0x10000000))
		return emit_moved_address(patches, instruction);
	if (matches(instruction, 0xbf000000, 0x18000000))
		return emit_moved_load(patches, instruction);
	emit(patches, instruction.bits);
	return !must_stay(instruction);
}

static bool is_jumped_to(const uint32_t *code, size_t count, uint64_t start, uint64_t address)
{
	for (size_t i = 0; i < count; i++)
		if (jump_target((struct instruction){ start + i * INSTRUCTION_BYTES, code[i] }) == address)
			return true;
	return false;
}

static uint64_t patch(struct entry_patches *patches, struct instruction first, struct instruction site,
                      uint64_t destination)
{
	uint32_t to_trampoline = branch(site.address, next_address(patches));
	struct code_edit edit = { .address = site.address, .size = INSTRUCTION_BYTES };

	if (signs(first))
		emit(patches, first.bits | SIGN_TO_AUTHENTICATE);
	if (!to_trampoline || !emit_branch(patches, destination))
		return 0;

	uint64_t original = next_address(patches);

	if (signs(first))
		emit(patches, first.bits);
	if (!emit_moved(patches, site) || !emit_branch(patches, site.address + INSTRUCTION_BYTES))
		return 0;
	memcpy(edit.bytes, &to_trampoline, sizeof(to_trampoline));
	vec_push(&patches->edits, edit);
	return original;
}

uint64_t entry_patch_add(struct entry_patches *patches, const struct image *module, struct address_range range,
                         unsigned argument_count UNUSED, uint64_t destination)
{
	uint32_t code[MAX_DECODED_BYTES / INSTRUCTION_BYTES];
	size_t count = MIN(MIN(range.end, module->code.end) - range.start, sizeof(code)) / INSTRUCTION_BYTES;

	if (!address_range_holds(module->code, range.start) || range.start % INSTRUCTION_BYTES != 0 || count == 0 ||
	    !target_read(module->target, range.start, code, count * INSTRUCTION_BYTES))
		return 0;

	struct instruction first = { range.start, code[0] }, site = first;

	if (is_landing_pad(first)) {
		site.address += INSTRUCTION_BYTES;
		if (count == 1 || is_jumped_to(code, count, range.start, site.address))
			return 0;
		site.bits = code[1];
	}
	return patch(patches, first, site, destination);
}

uint64_t entry_patch_add_far_jump(struct entry_patches *patches, uint64_t entry, uint64_t value, bool keeps_arguments)
{
	const uint32_t load = 0x58000000, jump = 0xd61f0000;
	uint64_t start = next_address(patches);

	emit(patches, load | 5 << 5 | (keeps_arguments ? VENEER_SECOND : SIXTH_ARGUMENT)); /* from 5 instructions on */
	emit(patches, load | 2 << 5 | VENEER_FIRST);
	emit(patches, jump | VENEER_FIRST << 5);
	buffer_bytes(&patches->trampolines, &entry, sizeof(entry));
	buffer_bytes(&patches->trampolines, &value, sizeof(value));
	return start;
}

/* Such a function may have no landing pad. BTI asks for none at the end of a direct branch. */
uint64_t entry_patch_add_pointer_to(struct entry_patches *patches, uint64_t function)
{
	uint64_t start = next_address(patches);

	return emit_branch(patches, function) ? start : 0;
}
