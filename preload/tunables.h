/*
 * Sets and observes malloc's tunables from inside the process. Nothing here allocates or does I/O, and only
 * tunables_apply() calls into malloc. Any thread may call these once the first call of tunables_describe() has
 * returned.
 */
#pragma once
#include "common/protocol/tunable_description.h"

typedef int mallopt_function(int param, int value);

/*
 * Applies "name=value:name=value", in any spelling; NULL and "" do nothing. An entry that cannot be applied goes into
 * later descriptions, so that the recorder warns of it.
 */
void tunables_apply(const char *list, mallopt_function *real_mallopt, bool glibc_malloc);

/* From now on, descriptions show the list as applied. The caller applies it before malloc is next called. */
void tunables_note_deferred(const char *list);

/* Call after the program's own mallopt has returned `result`, also while nothing is being recorded. */
void tunables_note_mallopt(int param, int value, int result);

/*
 * Writes a description for tunable_report_update() and returns its length: under 300 bytes unless the environment sets
 * tunables, and at most TUNABLE_DESCRIPTION_BYTES. What does not fit is left out. The buffer has that size, and needs
 * no alignment. The first call reads the environment.
 */
size_t tunables_describe(void *out, bool glibc_malloc);
