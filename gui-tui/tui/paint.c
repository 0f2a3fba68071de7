#include "gui-tui/tui/paint.h"

#include <curses.h>
#include <string.h>
#include <wchar.h>

#include "common/base/error.h"
#include "common/base/escape.h"
#include "common/base/memory.h"

enum { ESCAPE_WIDTH = 4, MAX_LINE_BYTES = 4096 };

static int clamp(int value, int limit)
{
	return MAX(MIN(value, limit), 0);
}

struct rect rect_take_top(struct rect *area, int height)
{
	struct rect top = { area->x, area->y, area->width, clamp(height, area->height) };

	area->y += top.height;
	area->height -= top.height;
	return top;
}

struct rect rect_take_bottom(struct rect *area, int height)
{
	height = clamp(height, area->height);
	area->height -= height;
	return (struct rect){ area->x, area->y + area->height, area->width, height };
}

struct rect rect_take_left(struct rect *area, int width)
{
	struct rect left = { area->x, area->y, clamp(width, area->width), area->height };

	area->x += left.width;
	area->width -= left.width;
	return left;
}

struct pen pen_at(struct rect area, int row)
{
	bool inside = row >= 0 && row < area.height;

	return (struct pen){ .x = area.x, .y = area.y + row, .end = area.x + (inside ? area.width : 0) };
}

struct pen pen_take(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->x = part.end = pen->x + clamp(width, pen_room(pen));
	return part;
}

struct pen pen_take_right(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->end = part.x = pen->end - clamp(width, pen_room(pen));
	return part;
}

/* One character as it is shown, or one byte as an escape. */
struct letter {
	wchar_t shown[ESCAPE_WIDTH + 1];
	int width;
	size_t bytes;
};

static struct letter letter_at(const char *text, bool starts_text)
{
	struct letter letter = { { (uint8_t)*text }, 1, printable_length(text) };

	if (letter.bytes > 1) {
		bool decoded = theme_has_utf8() &&
		               mbrtowc(letter.shown, text, letter.bytes, &(mbstate_t){ 0 }) == letter.bytes;

		letter.width = decoded ? wcwidth(letter.shown[0]) : -1;
	}
	/* A combining mark at the start would join whatever was drawn before. */
	if (letter.bytes > 0 && letter.width >= starts_text)
		return letter;
	swprintf(letter.shown, LENGTH(letter.shown), L"\\x%02x", (uint8_t)*text);
	letter.width = ESCAPE_WIDTH;
	letter.bytes = 1;
	return letter;
}

int text_width(const char *text, int limit)
{
	int width = 0;

	for (const char *next = text; *next && width < limit;) {
		struct letter letter = letter_at(next, next == text);

		width += letter.width;
		next += letter.bytes;
	}
	return MIN(width, limit);
}

static void use_ink(const struct pen *pen, struct ink colour)
{
	if (pen->selected)
		colour = ink(INK_SELECTED);

	bool coloured = colour.foreground != DEFAULT_COLOUR || colour.background != DEFAULT_COLOUR;
	int pair = coloured ? alloc_pair(colour.foreground, colour.background) : 0;

	attr_set((colour.bold ? A_BOLD : 0) | (colour.underline ? A_UNDERLINE : 0) | (colour.reverse ? A_REVERSE : 0),
	         (short)MAX(pair, 0), NULL);
}

/* Draws whole letters up to column `end`. */
static void put_letters(struct pen *pen, const char *text, int end)
{
	move(pen->y, pen->x);
	for (const char *next = text; *next;) {
		struct letter letter = letter_at(next, next == text);

		if (pen->x + letter.width > end)
			break;
		addwstr(letter.shown);
		pen->x += letter.width;
		next += letter.bytes;
	}
}

void pen_text(struct pen *pen, struct ink colour, const char *text)
{
	int room = pen_room(pen);

	if (room <= 0)
		return;

	bool cut = text_width(text, room + 1) > room;

	use_ink(pen, colour);
	put_letters(pen, text, pen->end - cut);
	if (cut) {
		put_letters(pen, glyph(GLYPH_ELLIPSIS), pen->end);
		pen->x = pen->end;
	}
}

void pen_print(struct pen *pen, struct ink colour, const char *format, ...)
{
	char text[MAX_LINE_BYTES];

	FORMAT_ARGUMENTS(text, format);
	pen_text(pen, colour, text);
}

void pen_text_right(struct pen *pen, struct ink colour, const char *text)
{
	struct pen part = pen_take_right(pen, text_width(text, pen_room(pen)));

	pen_text(&part, colour, text);
}

void pen_repeat(struct pen *pen, struct ink colour, const char *character, int count)
{
	use_ink(pen, colour);
	for (count = MIN(count, pen_room(pen)); count > 0; count--)
		put_letters(pen, character, pen->end);
}

void pen_fill(struct pen pen, struct ink colour)
{
	pen_repeat(&pen, colour, " ", pen_room(&pen));
}

void paint_rule(struct pen pen, struct ink colour, const char *title)
{
	pen_repeat(&pen, ink(INK_FAINT), glyph(GLYPH_RULE), 1);
	if (*title)
		pen_print(&pen, colour, " %s ", title);
	pen_repeat(&pen, ink(INK_FAINT), glyph(GLYPH_RULE), pen_room(&pen));
}

/* The bytes of the first row: whole words if there is a space to break at, and never none. */
static size_t bytes_that_fit(const char *text, int width)
{
	size_t length = 0, last_space = 0;

	while (text[length]) {
		struct letter letter = letter_at(text + length, length == 0);

		if (text[length] == ' ')
			last_space = length;
		width -= letter.width;
		if (width < 0 && length > 0)
			return last_space ? last_space : length;
		length += letter.bytes;
	}
	return length;
}

int paint_paragraph(struct rect area, int row, struct ink colour, const char *text)
{
	int rows = 0;

	for (; *text; rows++) {
		size_t length = bytes_that_fit(text, area.width);
		struct pen pen = pen_at(area, row + rows);

		pen_print(&pen, colour, "%.*s", (int)length, text);
		text += length + strspn(text + length, " ");
	}
	return rows;
}
