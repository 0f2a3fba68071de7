/* What start-up needs of the hooks of the malloc family. */
#pragma once

/*
 * A library may define calloc, say, and leave malloc to glibc. Its blocks may lack glibc's header, or come from a call
 * of malloc that must not count again, so its code is entered as the allocator's. Call this after linkage_resolve().
 */
void malloc_hooks_find_wrapper(void);
