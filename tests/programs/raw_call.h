/* A system call that passes through no function of libc's, so that no hook sees it. */
#pragma once
#include <stdint.h>

static inline long raw_call(long number, uintptr_t a, uintptr_t b, uintptr_t c)
{
#ifdef __aarch64__
	register long x8 __asm__("x8") = number;
	register uintptr_t x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;

	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
	return (long)x0;
#else
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
	return number;
#endif
}
