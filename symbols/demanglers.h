/* libiberty's demanglers, wherever the system keeps them and however old they are. */
#pragma once
#include <stddef.h>

/* This leaves out libiberty.h, which has its own xcalloc() and the like. */
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* A libiberty without the option has no limit to turn off. */
#ifndef DMGL_NO_RECURSE_LIMIT
#define DMGL_NO_RECURSE_LIMIT 0
#endif

#ifdef XTRACK_OLD_RUST_DEMANGLER
/* For a libiberty that lacks it, as RHEL 8's does. It reads Rust's legacy scheme only, and does not allocate. */
int rust_demangle_callback(const char *mangled, int options, demangle_callbackref callback, void *context);
#endif
