/* What both the shim and the recorder need of the CPU. The Makefile defines XTRACK_CPU_*. */
#pragma once
#include "common/protocol/base.h"

#if defined(XTRACK_CPU_x86_64) && !defined(XTRACK_PORTABLE)
#include "common/protocol/arch/x86_64/cpu.h"
#else
#define HAVE_CACHED_UNWINDER 0
#define HAVE_ENTRY_PATCH 0
#define CPU_BRANCH_BYTES 4
#define cpu_branch_target(code, address) ((void)(code), (void)(address), UINT64_C(0))
#define HAVE_STAMP_COUNTER 0
#define STAMP_CLOCK_SOURCE ""
#define stamp_counter_read() UINT64_C(0)
#define stamp_counter_fence() ((void)0)
#endif

/* How a seccomp filter knows this CPU's system calls. 0 if the shim cannot follow filters here. */
#ifdef XTRACK_CPU_x86_64
#define CPU_AUDIT_ARCH 0xc000003e /* AUDIT_ARCH_X86_64 */
#else
#define CPU_AUDIT_ARCH 0
#endif
