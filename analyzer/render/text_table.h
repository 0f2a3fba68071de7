/* Draws a document's table as text, in any of its layouts. */
#pragma once
#include "analyzer/render/text.h"
#include "analyzer/sections/document.h"

void text_table(struct text *text, const struct table *table);

enum text_style style_of_tone(enum tone tone);
