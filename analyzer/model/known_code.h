/* Tells the code of allocators and language runtimes from the user's, by module and by reserved name. */
#pragma once
#include "common/trace/catalog.h"

enum code_kind {
	CODE_UNKNOWN, /* not looked at yet */
	CODE_USER,
	CODE_MAIN,         /* the user's, and nothing that calls it is */
	CODE_LIBRARY,      /* a runtime's or a standard template; it may call the user back */
	CODE_RUST_LIBRARY, /* the same, unless its source file shows that it is not Rust */
	CODE_STARTUP,      /* a runtime's, and nothing that calls it is the user's */
	CODE_LIBC_STARTUP, /* the same if it is in libc: a program may use the name too */
	CODE_ENTRY_POINT,  /* the same unless it was compiled from source */
	CODE_WRAPPER,      /* an allocator: nothing that it calls is a site */
	CODE_OPERATOR_NEW, /* a wrapper that is not even shown */
};

enum module_kind {
	MODULE_OF_USER,
	MODULE_LIBC,
	MODULE_LOADER,
	MODULE_CXX_RUNTIME,
	MODULE_OPENMP,
	MODULE_FORTRAN,
	MODULE_OTHER_RUNTIME,
};

enum code_kind code_kind_of_function(const char *function);

/* CODE_LIBRARY for a system header or Rust's library; otherwise CODE_USER. */
enum code_kind code_kind_of_file(const char *path);

enum module_kind module_kind_of(const char *path);

/* Whether it comes from a distribution or a package manager, as against being the user's own code. */
bool is_dependency_file(const char *path);
bool is_dependency_module(const char *path, enum module_detail detail);
bool is_dependency_generated(const char *function, const char *file);

bool is_python_interpreter(const char *path);
