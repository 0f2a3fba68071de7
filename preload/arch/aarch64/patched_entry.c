#include <sys/auxv.h>

#include "preload/linked/patched_calls.h"

_Static_assert(offsetof(struct patched_function, shape) == 24 && SHAPE_FREES == 7, "as the code below has them");

#define BEGIN(name)                                                                                                    \
	".globl " name "; .hidden " name "; .type " name ", %function; .p2align 4\n" name ": .cfi_startproc\n"         \
	"	.cfi_personality 0x1b, patched_call_unwinds\n"                                                               \
	"	hint #34\n" /* bti c */                                                                                \
	"	stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8\n"                \
	"	mov x29, sp; .cfi_def_cfa_register 29\n"

#define END(name)                                                                                                      \
	"	ldp x29, x30, [sp], #16; .cfi_def_cfa 31, 0; .cfi_restore 29; .cfi_restore 30\n"                             \
	"	ret\n"                                                                                                       \
	"	.cfi_endproc; .size " name ", . - " name "\n"

#define EACH_OF_16 "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define EACH_OF_32 EACH_OF_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* x16 and x17 belong to the linker's veneers, so no caller keeps anything there. The function comes in x17. */
#define GENERAL(operation) ".irp n," EACH_OF_16 ",17,18; " operation " x\\n, [sp, #8*\\n]; .endr\n"
#define NEON(operation) ".irp n," EACH_OF_32 "; " operation " q\\n, [sp, #16*\\n]; .endr\n"
#define SVE(operation)                                                                                                 \
	".irp n," EACH_OF_16 "; " operation " p\\n, [sp, #\\n, mul vl]; .endr\n"                                       \
	".irp n," EACH_OF_32 "; " operation " z\\n, [sp, #2+\\n, mul vl]; .endr\n"

#define PRESERVING(name, make_room, VECTORS)                                                                           \
	BEGIN(name)                                                                                                    \
	"	sub sp, sp, #160\n" GENERAL("str") make_room VECTORS(                                                  \
		"str") "	mov x4, x29; mov x5, x17\n"                                                                   \
		       "	bl patched_call\n" VECTORS("ldr") "	sub sp, x29, #160; mov x16, x0\n" GENERAL(     \
			       "ldr") "	ldrb w17, [x17, #24]; cmp w17, #7; csel x0, x0, x16, eq\n"                     \
				      "	mov sp, x29\n" END(name)

/*
 * A compiler that has seen a function's body may keep values in the registers that it leaves alone. The preserving
 * entries are for such callers: they restore all but the result.
 */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".arch_extension sve\n"
        BEGIN("patched_entry")
        "	mov x4, x29\n"
        "	bl patched_call\n"
        END("patched_entry")
        PRESERVING("preserving_entry", "sub sp, sp, #512\n", NEON)
        PRESERVING("preserving_sve_entry", "addvl sp, sp, #-32; addvl sp, sp, #-2\n", SVE)
        ".popsection");
/* clang-format on */

HIDDEN void patched_entry(void);
HIDDEN void preserving_entry(void);
HIDDEN void preserving_sve_entry(void);

void patched_entries_describe(struct patch_area_record *record)
{
	record->entry = (uintptr_t)patched_entry;
	record->preserving_entry =
		(uintptr_t)(getauxval(AT_HWCAP) & HWCAP_SVE ? preserving_sve_entry : preserving_entry);
}
