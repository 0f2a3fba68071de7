#include <sys/syscall.h>

#include "preload/attach.h"

/* The frame's first word is where to return to. `ret` is the one branch that BTI lets into the middle of a function. */
__attribute__((visibility("default"), used)) _Noreturn void xtrack_attach(struct attach_arguments *arguments)
{
	attach_run(arguments);

	register uint64_t start __asm__("x0") = arguments->mapping;
	register uint64_t bytes __asm__("x1") = arguments->mapping_bytes;
	register uint64_t frame __asm__("x2") = arguments->frame;
	register uint64_t code __asm__("x3") = arguments->system_call;
	register uint64_t number __asm__("x8") = SYS_munmap;

	__asm__ volatile("mov sp, %0; ldr x30, [sp]; ret %1"
	                 :
	                 : "r"(frame), "r"(code), "r"(start), "r"(bytes), "r"(number)
	                 : "memory");
	__builtin_unreachable();
}
