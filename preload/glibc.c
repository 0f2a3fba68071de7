#include "preload/glibc.h"

#include "preload/linkage.h"

struct glibc glibc;

void glibc_resolve(void)
{
	glibc.dlopen = linkage_find("dlopen") ?: linkage_find("__libc_dlopen_mode");
	glibc.dlsym = linkage_find("dlsym") ?: linkage_find("__libc_dlsym");
	glibc.dlerror = linkage_find("dlerror");
	glibc.pthread_getcpuclockid = linkage_find("pthread_getcpuclockid");
	glibc.single_threaded = linkage_find("__libc_single_threaded");
}
