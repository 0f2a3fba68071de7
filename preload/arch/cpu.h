/* What the shim needs of the CPU. Each folder here also implements kernel_entry.h. */
#pragma once
#include "common/protocol/arch/cpu.h"

#if defined(XTRACK_CPU_x86_64)
#include "preload/arch/x86_64/cpu.h"
#elif defined(XTRACK_CPU_aarch64)
#include "preload/arch/aarch64/cpu.h"
#else
#include "preload/arch/generic/cpu.h"
#endif
