#include <sys/syscall.h>

#include "preload/attach.h"

__attribute__((visibility("default"), used)) _Noreturn void xtrack_attach(struct attach_orders *orders)
{
	attach_follow_orders(orders);
	__asm__ volatile("mov %0, %%rsp; jmp *%1"
	                 :
	                 : "d"(orders->frame), "c"(orders->system_call), "a"((long)SYS_munmap), "D"(orders->mapping),
	                   "S"(orders->mapping_bytes)
	                 : "memory");
	__builtin_unreachable();
}
