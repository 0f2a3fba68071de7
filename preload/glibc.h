/*
 * What older versions of glibc lack, or keep outside libc. It is looked up by name, so that one build of the shim loads
 * into programs of every supported version and brings no other library with it.
 */
#pragma once
#include <pthread.h>

#include "common/protocol/base.h"

struct glibc {
	void *(*dlopen)(const char *name, int flags);
	void *(*dlsym)(void *handle, const char *name);
	char *(*dlerror)(void);                                           /* NULL without libdl */
	int (*pthread_getcpuclockid)(pthread_t thread, clockid_t *clock); /* NULL without libpthread */
	const char *single_threaded;                                      /* NULL before 2.32 */
};

extern HIDDEN struct glibc glibc;

/* After linkage_resolve(). */
void glibc_resolve(void);
