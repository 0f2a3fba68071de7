#include "analyzer/render/text.h"

#include <string.h>
#include <unistd.h>

#include "common/base/escape.h"
#include "common/base/wrap.h"

enum { MIN_NAME_COLUMNS = 24 };

static const char *const style_codes[] = {
	[STYLE_HEADING] = "1;4", [STYLE_COST] = "1;33", [STYLE_NAME] = "1;36", [STYLE_FAINT] = "2",
	[STYLE_BAD] = "1;31",    [STYLE_GOOD] = "1;32", [STYLE_HINT] = "1;35",
};

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

/* Read from the variables, since the locale that they name may not be installed. */
static bool locale_is_utf8(void)
{
	const char *locale = getenv(is_set("LC_ALL") ? "LC_ALL" : is_set("LC_CTYPE") ? "LC_CTYPE" : "LANG");

	return locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
}

struct text text_on(FILE *out, const struct report *report)
{
	const char *terminal = getenv("TERM");
	bool is_dumb = terminal && strcmp(terminal, "dumb") == 0;

	return (struct text){ out, report, isatty(fileno(out)) && !is_dumb && !is_set("NO_COLOR"), locale_is_utf8() };
}

static void put_styled(struct text *text, enum text_style style, const char *words)
{
	bool styled = text->colour && style != STYLE_PLAIN;

	if (styled)
		fprintf(text->out, "\033[%sm", style_codes[style]);
	put_escaped(text->out, words);
	if (styled)
		fputs("\033[0m", text->out);
}

void text_put_and_free(struct text *text, enum text_style style, char *words)
{
	put_styled(text, style, words);
	free(words);
}

void text_end_line(struct text *text)
{
	putc('\n', text->out);
}

void text_paragraph(struct text *text, enum text_style label_style, const char *label, const char *sentences)
{
	AUTO_FREE char *escaped = escape_text(sentences);
	int indent = (int)strlen(label);

	put_styled(text, label_style, label);
	for (const char *rest = escaped;; rest++) {
		size_t length = wrap_line_length(rest, TEXT_COLUMNS - indent);

		fprintf(text->out, "%*s%.*s\n", rest > escaped ? indent : 0, "", (int)length, rest);
		if (!*(rest += length))
			break;
	}
}

static size_t columns_left(size_t used)
{
	return used < TEXT_COLUMNS ? TEXT_COLUMNS - used : 0;
}

/* Drops leading folders until the path fits, but never the file's name. */
static void put_path(struct text *text, const char *path, size_t columns)
{
	const char *rest = path;

	while (strlen(rest) + (rest > path ? 3 : 0) > columns && *rest && strchr(rest + 1, '/'))
		rest = strchr(rest + 1, '/');
	text_print(text, STYLE_FAINT, "%s%s", rest > path ? "..." : "", rest);
}

static size_t shortest_path_columns(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? MIN(strlen(path), strlen(slash) + 3) : strlen(path);
}

void text_frame(struct text *text, enum text_style style, const struct display_frame *frame, size_t column)
{
	const struct report *report = text->report;
	const char *name = report_short_name(report, frame->function_id);
	const char *path = *frame->file ? frame->file : frame->nameless ? "" : basename(frame->module);
	struct short_text line = { "" };

	if (*frame->file && frame->line)
		snprintf(line.text, sizeof(line.text), ":%u", frame->line);

	size_t fixed = column + (*path ? strlen("  at ") : 0) + strlen(line.text);
	size_t name_columns = MAX(columns_left(fixed + shortest_path_columns(path)), (size_t)MIN_NAME_COLUMNS);

	if (report->options.full_templates)
		name_columns = SIZE_MAX;
	if (strlen(name) > name_columns)
		name = report_brief_name(report, frame->function_id);
	if (strlen(name) > name_columns && !*frame->file) {
		path = ""; /* the name says more than its module */
		name_columns = MAX(columns_left(column), name_columns);
	}
	name = report_fitted_name(report, name, name_columns);
	put_styled(text, style, name);
	if (*path) {
		put_styled(text, STYLE_FAINT, *frame->file ? "  at " : "  in ");
		put_path(text, path, report->options.full_templates ? SIZE_MAX : columns_left(fixed + strlen(name)));
		put_styled(text, STYLE_FAINT, line.text);
	}
	text_end_line(text);
}

void text_place(struct text *text, const struct display_frame *frame, size_t column)
{
	enum { MAX_FILE_BYTES = 20 };
	const struct report *report = text->report;
	const char *file =
		report_fitted_name(report, basename(*frame->file ? frame->file : frame->module), MAX_FILE_BYTES);
	const char *place = *frame->file && frame->line ? report_format(report, "  at %s:%u", file, frame->line)
	                    : *file && !frame->nameless
	                            ? report_format(report, "  %s %s", *frame->file ? "at" : "in", file)
	                            : "";
	AUTO_FREE char *name = escape_text(report_brief_name(report, frame->function_id));

	if (!*frame->file && strlen(name) > columns_left(column + strlen(place)))
		place = ""; /* the name says more than its module */
	put_styled(
		text, STYLE_NAME,
		report_fitted_name(report, name, MAX(columns_left(column + strlen(place)), (size_t)MIN_NAME_COLUMNS)));
	put_styled(text, STYLE_FAINT, place);
}
