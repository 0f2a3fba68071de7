/* Why a program cannot be traced, in words. */
#pragma once
#include "common/protocol/obstacle.h"

/* Follows "it": "is statically linked, so ..." */
const char *obstacle_cause(enum obstacle obstacle);

/* A sentence without its full stop. */
const char *obstacle_remedy(enum obstacle obstacle);
