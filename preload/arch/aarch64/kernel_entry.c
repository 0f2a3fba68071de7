#include "preload/arch/kernel_entry.h"

__asm__(".pushsection .text\n"
        ".globl enter_kernel, after_kernel\n"
        ".hidden enter_kernel, after_kernel\n"
        ".type enter_kernel, %function\n"
        ".p2align 2\n"
        "enter_kernel: .cfi_startproc\n"
        "	hint #34\n" /* bti c */
        "	mov x8, x0; ldp x4, x5, [x1, #32]; ldp x2, x3, [x1, #16]; ldp x0, x1, [x1]\n"
        "	svc #0\n"
        "after_kernel: ret\n"
        "	.cfi_endproc\n"
        ".size enter_kernel, . - enter_kernel\n"
        ".popsection");
