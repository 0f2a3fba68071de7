/* Finds the functions that others call or jump to, in a program that may be stripped. */
#pragma once
#include "recorder/inject/image.h"

/*
 * Replaces the functions from index `first` on with all that direct calls and jumps reach from them, themselves
 * included. It may add too many. Without unwind tables it changes nothing.
 */
void call_graph_add_callees(const struct image *image, spans *functions, size_t first);
