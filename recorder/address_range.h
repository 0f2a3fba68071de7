#pragma once
#include "common/protocol/base.h"

struct address_range {
	uint64_t start, end; /* `end` is outside it */
};

static inline bool address_range_holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}
