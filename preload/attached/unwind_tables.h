/*
 * The loader does not know this module, yet exceptions, cancellation and backtrace() must get past its frames.
 * So the two functions through which unwinders find a module's tables are hooked.
 */
#pragma once

__attribute__((visibility("hidden"))) void unwind_tables_prepare(void);
