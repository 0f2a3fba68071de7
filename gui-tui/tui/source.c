#include "gui-tui/tui/source.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/safe_open.h"

enum { MAX_SOURCE_BYTES = 32 << 20, TAB_WIDTH = 4, MAX_PATH_DEPTH = 64, NUMBER_WIDTH = 6 };

void source_forget(struct source *source)
{
	free(source->wanted);
	free(source->found);
	free(source->text);
	vec_free(&source->line_starts);
	source->wanted = source->found = source->text = NULL;
}

static void split_lines(struct source *source, size_t size)
{
	for (char *line = source->text, *end = line + size; line < end;) {
		char *next = memchr(line, '\n', end - line) ?: end;

		*next = '\0';
		if (next > line && next[-1] == '\r')
			next[-1] = '\0';
		vec_push(&source->line_starts, line);
		line = next + 1;
	}
}

static void read_file(struct source *source, const char *path)
{
	struct stat status;
	int fd = open_regular_file(-1, path);

	if (fd < 0)
		return;
	if (fstat(fd, &status) != 0 || status.st_size > MAX_SOURCE_BYTES) {
		close(fd);
		return;
	}
	source->text = xcalloc(status.st_size + 1, 1);

	ssize_t size = read(fd, source->text, status.st_size);

	close(fd);
	split_lines(source, MAX(size, 0));
	source->found = xstrdup(path);
	source->changed_unix_ms = (uint64_t)status.st_mtime * 1000;
}

/* Tries ever shorter endings of the path: the tree may have been built anywhere. */
static bool read_under(struct source *source, const char *folder, const char *path)
{
	for (int tries = 0; path && !source->found && tries < MAX_PATH_DEPTH; tries++) {
		path += strspn(path, "/");

		AUTO_FREE char *candidate = xasprintf("%s/%s", folder, path);

		read_file(source, candidate);
		path = strchr(path, '/');
	}
	return source->found;
}

static void look_for(struct source *source, const char *path)
{
	source_forget(source);
	source->wanted = xstrdup(path);
	vec_for(folder, &source->folders)
		if (read_under(source, *folder, path))
			return;
	read_file(source, path);
}

const char *source_find(struct source *source, const struct display_frame *where, struct xt_error *err)
{
	if (!where) {
		error_set(err, "This row is not a place in the code.");
		return NULL;
	}
	if (!*where->file) {
		error_set(err, "%s has no line information here. Build it with -g, or install its debug symbols.",
		          *where->module ? basename(where->module) : "The code");
		return NULL;
	}
	if (!source->wanted || strcmp(source->wanted, where->file) != 0)
		look_for(source, where->file);
	if (!source->found)
		error_set(err, "%.800s was not found. Say where the source is with --source-dir.", where->file);
	return source->found;
}

static void draw_code(struct pen pen, const char *code)
{
	for (int start = pen.x; *code && pen_room(&pen) > 0;) {
		int length = (int)strcspn(code, "\t");

		pen_print(&pen, ink(INK_PLAIN), "%.*s", length, code);
		code += length;
		if (*code == '\t') {
			pen_take(&pen, TAB_WIDTH - (pen.x - start) % TAB_WIDTH);
			code++;
		}
	}
}

static void draw_lines(const struct source *source, struct rect area, size_t wanted)
{
	size_t count = source->line_starts.count, height = area.height;
	size_t first = MIN(wanted - MIN(wanted, height / 2 + 1), count - MIN(count, height));

	for (size_t line = first; line < MIN(first + height, count); line++) {
		struct pen pen = pen_at(area, (int)(line - first));

		pen.selected = line + 1 == wanted;
		pen_fill(pen, ink(INK_PLAIN));
		pen_print(&pen, ink(INK_FAINT), "%c%*zu %s ", pen.selected ? '>' : ' ', NUMBER_WIDTH, line + 1,
		          glyph(GLYPH_BAR));
		draw_code(pen, source->line_starts.items[line]);
	}
}

void source_draw(struct source *source, struct rect area, const struct display_frame *where, uint64_t recorded_unix_ms)
{
	struct xt_error err;
	struct pen title = pen_at(rect_take_top(&area, 1), 0);

	if (!source_find(source, where, &err)) {
		paint_rule(title, ink(INK_ACCENT), "Source");
		rect_take_left(&area, 1);
		paint_paragraph(area, 0, ink(INK_FAINT), err.text);
		return;
	}

	AUTO_FREE char *name = xasprintf("%s:%u", basename(source->found), where->line);

	if (where->line > source->line_starts.count || (recorded_unix_ms && source->changed_unix_ms > recorded_unix_ms))
		pen_text_right(&title, ink(INK_WARNING), " changed since the recording ");
	else
		pen_text_right(&title, ink(INK_FAINT), " e opens it in $EDITOR ");
	paint_rule(title, ink(INK_ACCENT), name);
	draw_lines(source, area, where->line);
}
