/* Makes a long name fit, and keeps the part that says which function it is. */
#pragma once
#include <stddef.h>

/*
 * Leaves at most `limit` bytes (which is at least 16), in place. The deepest template arguments become "..." first,
 * then the parameters, and last the middle of what is left.
 */
void shorten_name(char *name, size_t limit);
