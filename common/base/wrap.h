/* Breaks sentences into lines. A flag stays with its value, and a word that is too long has a line to itself. */
#pragma once
#include <stddef.h>

/* How many bytes of the text go on a line of so many columns. The next line begins after the space that follows. */
size_t wrap_line_length(const char *text, size_t columns);

size_t wrap_line_count(const char *text, size_t columns);
