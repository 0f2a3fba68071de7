/* What both the shim and the recorder need of the CPU. The Makefile defines XTRACK_CPU_*. */
#pragma once
#include "common/protocol/base.h"

#if defined(XTRACK_CPU_x86_64)
#include "common/protocol/arch/x86_64/cpu.h"
#elif defined(XTRACK_CPU_aarch64)
#include "common/protocol/arch/aarch64/cpu.h"
#else
#include "common/protocol/arch/generic/cpu.h"
#endif

#ifdef XTRACK_PORTABLE
#define HAVE_CACHED_UNWINDER 0
#define HAVE_ENTRY_PATCH 0
#define HAVE_STAMP_COUNTER 0
#else
#define HAVE_CACHED_UNWINDER 1
#define HAVE_ENTRY_PATCH 1
#define HAVE_STAMP_COUNTER 1
#endif
