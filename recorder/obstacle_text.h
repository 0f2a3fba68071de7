/* Why a program cannot be traced, in words. */
#pragma once
#include "common/protocol/obstacle.h"

struct obstacle_text {
	const char *cause;  /* follows "it": "is statically linked, so ..." */
	const char *remedy; /* a sentence without its full stop */
};

extern const struct obstacle_text obstacle_texts[OBSTACLE_COUNT];
