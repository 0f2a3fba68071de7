#include <sys/syscall.h>

#include "preload/attach.h"

__attribute__((visibility("default"), used)) _Noreturn void xtrack_attach(struct attach_arguments *arguments)
{
	attach_run(arguments);
	__asm__ volatile("mov %0, %%rsp; jmp *%1"
	                 :
	                 : "d"(arguments->frame), "c"(arguments->system_call), "a"((long)SYS_munmap),
	                   "D"(arguments->mapping), "S"(arguments->mapping_bytes)
	                 : "memory");
	__builtin_unreachable();
}
