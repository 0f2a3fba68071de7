/* For a CPU without a folder of its own. The names are explained in x86_64/cpu.h. */
#pragma once
#include <pthread.h>

#include "common/protocol/base.h"

enum { LARGEST_PAGE_BYTES = 65536, HAS_RETURN_ADDRESS_ABOVE_FRAME = 0 };
enum { SIGNS_RETURN_ADDRESSES = 0, GO_REPLACES_FRAME_POINTER = 0 };
enum { LIBUNWIND_MARKS_INTERRUPTED_FRAME = 0, LIBUNWIND_INLINES_GETCONTEXT = 0, LIBUNWIND_ENDS_AT_NULL_FP = 0 };

#define DWARF_FRAME_POINTER UNW_REG_SP
#define DWARF_PROGRAM_COUNTER UNW_REG_IP
#define VDSO_CLOCK_GETTIME "__vdso_clock_gettime"

struct caller {
	uintptr_t return_address;
	const uintptr_t *frame;
};

#define CALLER ((struct caller){ (uintptr_t)__builtin_return_address(0), __builtin_frame_address(0) })
#define caller_sp(caller) ((uintptr_t)(caller).frame)
#define caller_of_frame(frame) ((struct caller){ (frame)[1], frame })

#define cpu_thread_pointer() ((uintptr_t)pthread_self())
#define cpu_prefetch_for_writing(address) __builtin_prefetch(address, 1)
#define cpu_strip_signature(address) (address)
#define cpu_untagged(address) (address)
#define cpu_with_memory_tag(pointer) (pointer)
