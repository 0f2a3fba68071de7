/* Indexes into the catalog's tables. They are enums so that the compiler warns when one is used as another. */
#pragma once
#include <stdint.h>

enum stack_id { EMPTY_STACK, MAX_STACK_ID = UINT32_MAX };
enum thread_id { MAX_THREAD_ID = UINT32_MAX };
enum process_id { NO_PROCESS = UINT32_MAX };

_Static_assert(sizeof(enum stack_id) == sizeof(uint32_t), "an id is as small as the number in it");
