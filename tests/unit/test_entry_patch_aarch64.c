/* Patches functions of this very program, and calls them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/attach/arch/entry_patch.h"

/* The trampolines are on another page, and too far for a test of a bit to reach. */
enum { AREA_BYTES = 128 << 10, FUNCTION_AT = 256, TRAMPOLINES_AT = 64 << 10, DETOUR_AT = 96 << 10 };

#define SUM 0x8b010000        /* add x0, x0, x1 */
#define DIFFERENCE 0xcb010000 /* sub x0, x0, x1 */
#define RET 0xd65f03c0
#define NOP 0xd503201f
#define BTI_C 0xd503245f

typedef long function(long a, long b);

static uint8_t *area;
static struct target self;
static struct entry_patches patches;

static uint64_t add_patch(const uint32_t *code, size_t size, uint64_t trampolines_at)
{
	struct image module = { .code = { (uintptr_t)area, (uintptr_t)area + TRAMPOLINES_AT }, .target = &self };
	uint64_t start = (uintptr_t)area + FUNCTION_AT;

	memcpy(area + FUNCTION_AT, code, size);
	patches.trampolines_at = (uintptr_t)area + trampolines_at;
	patches.trampolines.count = patches.edits.count = 0;
	return entry_patch_add(&patches, &module, (struct address_range){ start, start + size }, 2,
	                       (uintptr_t)area + DETOUR_AT);
}

/* The code must give the sum of its arguments, and the detour gives their difference. */
static void check_patched(const uint32_t *code, size_t size, size_t edited_index)
{
	static const uint32_t detour[] = { DIFFERENCE, RET };
	function *entry = (function *)(area + FUNCTION_AT),
		 *original = (function *)add_patch(code, size, TRAMPOLINES_AT);

	assert_non_null(original);
	assert_int_equal(patches.edits.count, 1);
	assert_int_equal(patches.edits.items->address, (uintptr_t)entry + edited_index * sizeof(*code));
	memcpy(area + DETOUR_AT, detour, sizeof(detour));
	memcpy(area + TRAMPOLINES_AT, patches.trampolines.items, patches.trampolines.count);
	memcpy((void *)patches.edits.items->address, patches.edits.items->bytes, patches.edits.items->size);
	__builtin___clear_cache((char *)area, (char *)area + AREA_BYTES);
	for (long a = 0; a < 3; a++) {
		assert_int_equal(entry(a, 8), a - 8);
		assert_int_equal(original(a, 8), a + 8);
	}
}

#define CODE(...) (const uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ })
#define CHECK_REFUSED(...) assert_int_equal(add_patch(CODE(__VA_ARGS__), TRAMPOLINES_AT), 0)

static void a_landing_pad_stays_and_a_signature_is_undone(void **state UNUSED)
{
	check_patched(CODE(SUM, RET), 0);
	check_patched(CODE(BTI_C, SUM, RET), 1);
	check_patched(CODE(0xd503233f, SUM, 0xd50323bf, RET), 1); /* paciasp, autiasp */
	check_patched(CODE(0xd503237f, SUM, 0xd50323ff, RET), 1); /* pacibsp, autibsp */
}

static void relative_operands_keep_their_meaning(void **state UNUSED)
{
	const uint32_t only_b = 0xaa0103e0, add_x9 = 0x8b090020, load_x9 = 0xf9400129;

	check_patched(CODE(0x14000002, RET, SUM, RET), 0);                 /* b */
	check_patched(CODE(0xb4000060, SUM, RET, only_b, RET), 0);         /* cbz x0 */
	check_patched(CODE(0xb5000060, only_b, RET, SUM, RET), 0);         /* cbnz x0 */
	check_patched(CODE(0x36180041, SUM, RET), 0);                      /* tbz w1, #3, which is not taken */
	check_patched(CODE(0x37180041, RET, SUM, RET), 0);                 /* tbnz w1, #3, which is */
	check_patched(CODE(0x5400004e, RET, SUM, RET), 0);                 /* b.al */
	check_patched(CODE(0x58000089, 0xaa0003e1, add_x9, RET, 8, 0), 0); /* ldr x9; mov x1, x0 */
	check_patched(CODE(0x18000089, 0xaa0003e1, add_x9, RET, 8, 1), 0); /* ldr w9 */
	check_patched(CODE(0x100000c9, load_x9, 0xaa0003e1, add_x9, RET, NOP, 8, 0), 0); /* adr x9 */
	check_patched(CODE(0x90000009, 0xf9408929, 0x8b090000, RET, 8, 0), 0); /* adrp x9; ldr x9, [x9, #272] */
}

static void what_is_not_safe_is_refused(void **state UNUSED)
{
	CHECK_REFUSED(BTI_C, SUM, 0xb5ffffe0, RET); /* a loop leads back to the second instruction */
	CHECK_REFUSED(BTI_C);
	CHECK_REFUSED(0x94000001, RET); /* bl */
	CHECK_REFUSED(0xd63f0020, RET); /* blr x1 */
	CHECK_REFUSED(0xd4200000, RET); /* brk */
	CHECK_REFUSED(0xc85f7c09, RET); /* ldxr */
	CHECK_REFUSED(0x5c000040, RET); /* ldr d0 from nearby */
	assert_int_equal(add_patch(CODE(SUM, RET), 200 << 20), 0);
}

static void any_code_gives_a_patch_within_bounds_or_none(void **state UNUSED)
{
	uint64_t random = 1;
	int patched = 0;

	for (int round = 0; round < 10000; round++) {
		uint32_t code[4];

		for (size_t i = 0; i < LENGTH(code); i++) {
			random = hash_word(random, i);
			code[i] = i == 0 && round % 2 ? BTI_C : random >> 32;
		}

		bool is_patched = add_patch(code, sizeof(code), TRAMPOLINES_AT);

		patched += is_patched;
		assert_true(patches.trampolines.count <= MAX_TRAMPOLINE_BYTES && patches.edits.count == is_patched);
		vec_for(edit, &patches.edits)
			assert_true(edit->address - (uintptr_t)area - FUNCTION_AT + edit->size <= 2 * sizeof(*code));
	}
	assert_true(patched > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_landing_pad_stays_and_a_signature_is_undone),
		cmocka_unit_test(relative_operands_keep_their_meaning),
		cmocka_unit_test(what_is_not_safe_is_refused),
		cmocka_unit_test(any_code_gives_a_patch_within_bounds_or_none),
	};

	self = (struct target){ .pid = getpid(), .memory = open("/proc/self/mem", O_RDONLY) };
	area = mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return area == MAP_FAILED || cmocka_run_group_tests(tests, NULL, NULL);
}
