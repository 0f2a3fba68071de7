/* Colours and line-drawing characters, for 256 colours, 8 or none, and for UTF-8 or ASCII. */
#pragma once
#include "common/protocol/base.h"

enum { DEFAULT_COLOUR = -1, BAND_COUNT = 8 };

struct ink {
	short foreground, background;
	bool bold, underline, reverse;
};

enum style {
	INK_PLAIN,
	INK_STRONG,
	INK_FAINT,
	INK_ACCENT,
	INK_HEADER,
	INK_SELECTED,
	INK_MATCH,
	INK_GROWTH,
	INK_SHRINKAGE,
	INK_WARNING,
	INK_BADGE,
	INK_BADGE_GOOD,
	INK_BADGE_BAD,
	INK_COUNT,
};

enum glyph {
	GLYPH_ELLIPSIS,
	GLYPH_FOLDED,
	GLYPH_OPEN,
	GLYPH_UP,
	GLYPH_DOWN,
	GLYPH_RULE,
	GLYPH_BAR,
	GLYPH_AXIS_TICK,
	GLYPH_RSS,
	GLYPH_BASELINE,
	GLYPH_SPIKE,
	GLYPH_METER,
	GLYPH_COUNT,
};

/* Call it once curses has started. */
void theme_init(void);

bool theme_has_colour(void);
bool theme_has_utf8(void);

struct ink ink(enum style style);
const char *glyph(enum glyph which);

/* Red for growth and green for shrinkage. */
struct ink ink_of_change(int64_t change);

/* Band BAND_COUNT is "others". Without colour, its pattern tells a band from its neighbours. */
short band_colour(size_t band, bool vivid);
const char *band_pattern(size_t band, bool selected);

/* A box of the flame graph: a warm colour picked by the hash, or in a diff by its change, from -1 to 1. */
struct ink ink_of_flame(uint64_t hash, bool is_user);
struct ink ink_of_flame_change(double change);
