#include "gui-tui/tui/theme.h"

#include <curses.h>
#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum depth { DEPTH_256, DEPTH_8, DEPTH_NONE, DEPTH_COUNT };

static enum depth depth;
static bool utf8;

#define INK(fore, back, ...)                                                                                           \
	{                                                                                                              \
		.foreground = (fore), .background = (back), __VA_ARGS__                                                \
	}
#define TEXT(fore, ...) INK(fore, DEFAULT_COLOUR, __VA_ARGS__)
#define MONO(...) TEXT(DEFAULT_COLOUR, __VA_ARGS__)

/* Text on the terminal's own background uses middle tones, which read on light and on dark. */
static const struct ink inks[INK_COUNT][DEPTH_COUNT] = {
	[INK_PLAIN] = { MONO(), MONO(), MONO() },
	[INK_STRONG] = { MONO(.bold = true), MONO(.bold = true), MONO(.bold = true) },
	[INK_FAINT] = { TEXT(244), MONO(), MONO() },
	[INK_ACCENT] = { TEXT(38, .bold = true), TEXT(COLOR_CYAN, .bold = true), MONO(.bold = true) },
	[INK_HEADER] = { INK(252, 238), MONO(.underline = true), MONO(.underline = true) },
	[INK_SELECTED] = { INK(231, 25, .bold = true), INK(COLOR_BLACK, COLOR_CYAN), MONO(.reverse = true) },
	[INK_MATCH] = { INK(16, 213), INK(COLOR_BLACK, COLOR_MAGENTA), MONO(.bold = true, .underline = true) },
	[INK_GROWTH] = { TEXT(203), TEXT(COLOR_RED), MONO() },
	[INK_SHRINKAGE] = { TEXT(35), TEXT(COLOR_GREEN), MONO() },
	[INK_WARNING] = { TEXT(172), TEXT(COLOR_YELLOW), MONO(.bold = true) },
	[INK_BADGE] = { INK(16, 179), INK(COLOR_BLACK, COLOR_YELLOW), MONO(.reverse = true) },
	[INK_BADGE_GOOD] = { INK(16, 78), INK(COLOR_BLACK, COLOR_GREEN), MONO(.reverse = true) },
	[INK_BADGE_BAD] = { INK(231, 160, .bold = true), INK(COLOR_WHITE, COLOR_RED), MONO(.reverse = true) },
};

static const char *const glyphs[GLYPH_COUNT][2] = {
	[GLYPH_ELLIPSIS] = { "~", "…" }, [GLYPH_FOLDED] = { "+", "▸" },    [GLYPH_OPEN] = { "-", "▾" },
	[GLYPH_UP] = { "^", "▲" },       [GLYPH_DOWN] = { "v", "▼" },      [GLYPH_RULE] = { "-", "─" },
	[GLYPH_BAR] = { "|", "│" },      [GLYPH_AXIS_TICK] = { "+", "┤" }, [GLYPH_RSS] = { "-", "─" },
	[GLYPH_BASELINE] = { "x", "×" }, [GLYPH_SPIKE] = { "'", "╎" },     [GLYPH_METER] = { "#", "■" },
};

void theme_init(void)
{
	const char *no_colour = getenv("NO_COLOR");

	utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	depth = DEPTH_NONE;
	if ((no_colour && *no_colour) || !has_colors() || start_color() == ERR || use_default_colors() == ERR)
		return;
	/* On a direct-colour terminal, the numbers above 7 are RGB values. */
	depth = COLORS == 256 ? DEPTH_256 : DEPTH_8;
}

bool theme_has_colour(void)
{
	return depth != DEPTH_NONE;
}

bool theme_has_utf8(void)
{
	return utf8;
}

struct ink ink(enum style style)
{
	return inks[style][depth];
}

const char *glyph(enum glyph which)
{
	return glyphs[which][utf8];
}

struct ink ink_of_change(int64_t change)
{
	return ink(change > 0 ? INK_GROWTH : change < 0 ? INK_SHRINKAGE : INK_FAINT);
}

short band_colour(size_t band, bool vivid)
{
	static const short muted[BAND_COUNT + 1] = { 24, 65, 137, 96, 30, 131, 101, 60, 240 };
	static const short bright[BAND_COUNT + 1] = { 39, 83, 214, 177, 51, 203, 227, 141, 250 };
	static const short basic[] = { COLOR_BLUE, COLOR_GREEN, COLOR_MAGENTA, COLOR_CYAN, COLOR_RED };

	if (depth == DEPTH_256)
		return (vivid ? bright : muted)[band];
	if (depth == DEPTH_NONE)
		return DEFAULT_COLOUR;
	return vivid ? COLOR_YELLOW : band == BAND_COUNT ? COLOR_WHITE : basic[band % LENGTH(basic)];
}

const char *band_pattern(size_t band, bool selected)
{
	static const char *const patterns[BAND_COUNT + 1] = { ":", "=", "o", "+", "%", "*", "/", "\\", "." };

	if (utf8 && (selected || depth != DEPTH_NONE))
		return "█";
	return selected ? "#" : patterns[band];
}

static struct ink filled(short rich, short basic)
{
	if (depth == DEPTH_NONE)
		return ink(INK_PLAIN);
	return depth == DEPTH_256 ? (struct ink)INK(16, rich) : (struct ink)INK(COLOR_BLACK, basic);
}

struct ink ink_of_flame(uint64_t hash, bool is_user)
{
	static const short warm[] = { 208, 209, 214, 215, 216, 220, 221, 222 }, pale[] = { 144, 145, 180, 181 };

	return is_user ? filled(warm[hash % LENGTH(warm)], COLOR_YELLOW)
	               : filled(pale[hash % LENGTH(pale)], COLOR_WHITE);
}

struct ink ink_of_flame_change(double change)
{
	static const short reds[] = { 224, 217, 210, 203 }, greens[] = { 194, 157, 114, 77 };
	size_t strength = (size_t)(fmin(fabs(change), 1) * 3);

	if (change == 0)
		return filled(250, COLOR_WHITE);
	return change > 0 ? filled(reds[strength], COLOR_RED) : filled(greens[strength], COLOR_GREEN);
}
