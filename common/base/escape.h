/* Names come from the traced program and may hold any byte. These keep them text. */
#pragma once
#include <stdio.h>

#include "common/protocol/base.h"

/* The length of the printable UTF-8 character at `text`; 0 at a control, bidi override or malformed sequence. */
size_t printable_length(const char *text);

/* A copy for terminals and line-based files: each byte that is not printable becomes \xNN. The caller frees it. */
char *escape_text(const char *text);

/* Writes what escape_text() returns. */
void put_escaped(FILE *out, const char *text);

/* Writes a quoted JSON string that is valid UTF-8, and is also safe inside an HTML script element. */
void put_json_string(FILE *out, const char *text);

/* Writes one shell word, quoted only if it needs it. */
void put_shell_word(FILE *out, const char *word);
