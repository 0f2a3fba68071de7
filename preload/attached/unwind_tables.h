/*
 * The loader does not know this module, yet exceptions, cancellation and backtrace() must get past its frames.
 * So the two functions through which unwinders find a module's tables are hooked.
 */
#pragma once

void unwind_tables_prepare(void);
