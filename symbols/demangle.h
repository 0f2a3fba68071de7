/* Turns symbols of C++, Rust and D into the names that people wrote, in bounded time and memory. */
#pragma once
#include <stdbool.h>

bool is_mangled(const char *symbol);

/* Call it first, on the one thread that demangles. It takes over SIGSEGV and SIGVTALRM, which others must block. */
void demangling_start(void);

/*
 * The demangled name, without a version ("@GLIBC_2.34"), the suffix of a clone (".isra.0") or Rust's hash, and no
 * longer than LIMIT_NAME_BYTES. What cannot be demangled stays mangled. The caller frees it.
 */
char *readable_name(const char *symbol);
