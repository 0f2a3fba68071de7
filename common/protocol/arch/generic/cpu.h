/* For a CPU without a folder of its own. The names are explained in x86_64/cpu.h. */
#pragma once
#include <stdint.h>

#define CPU_AUDIT_ARCH 0 /* so the shim does not follow seccomp filters */
#define ENTRY_PATCH_REACH (UINT64_C(1) << 30)

enum { TLS_FOLLOWS_DESCRIPTOR = 0, MAX_BYTES_ABOVE_DESCRIPTOR = 256 << 20 };
enum { THREAD_DESCRIPTOR_WORDS = 192, SPECIFIC_TABLE_AT = 0x510 };

#define STAMP_CLOCK_SOURCE ""
#define stamp_counter_read() UINT64_C(0)
#define stamp_counter_fence() ((void)0)

enum { CPU_BRANCH_BYTES = 4 };
#define cpu_branch_target(code, address) ((void)(code), (void)(address), UINT64_C(0))
