/* The system calls that glibc's malloc makes on the program's behalf. The numbers are part of the trace format. */
#pragma once

enum kernel_call {
	KERNEL_BRK_GROW,
	KERNEL_BRK_SHRINK,
	KERNEL_MMAP, /* a block with a mapping of its own */
	KERNEL_MUNMAP,
	KERNEL_MREMAP,
	KERNEL_ARENA_GROW,   /* mprotect, in a thread arena */
	KERNEL_ARENA_SHRINK, /* madvise, in a thread arena */
	KERNEL_CALL_COUNT,
};
