#pragma once

/* "SEGV" for SIGSEGV; NULL for a number without a name. glibc has sigabbrev_np() only from 2.32. */
const char *signal_name(int number);
