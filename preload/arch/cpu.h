/* What the shim needs of the CPU. Each folder here also defines system_call_site() and system_call_unchecked(). */
#pragma once

#ifdef XTRACK_CPU_x86_64
#include "preload/arch/x86_64/cpu.h"
#else
enum { LARGEST_PAGE_BYTES = 65536, THREAD_DESCRIPTOR_WORDS = 192 };
enum { HAS_RETURN_ADDRESS_ABOVE_FRAME = 0, LIBUNWIND_MARKS_INTERRUPTED_FRAME = 0 };
#define cpu_prefetch_for_writing(address) __builtin_prefetch(address, 1)
#endif
