#include "analyzer/model/suppression_rules.h"

#include <iconv.h>
#include <string.h>
#include <strings.h>

#include "analyzer/read/function_name.h"
#include "common/base/mapped_file.h"

enum { MAX_FILE_BYTES = 16 << 20, QUOTED_BYTES = 80 };

/* Beside blanks: the byte order mark, the no-break space and the zero-width space, which editors leave unseen. */
static const char *const blanks[] = { " ", "\t", "\f", "\v", "\x1a", "\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b" };

static char *trim(char *text)
{
	size_t length = strlen(text);

	for (size_t i = 0; i < LENGTH(blanks);) {
		size_t size = strlen(blanks[i]);
		bool leads = starts_with(text, blanks[i]);

		if (!leads && (length < size || strcmp(text + length - size, blanks[i]) != 0)) {
			i++;
			continue;
		}
		text += leads ? size : 0;
		length -= size;
		text[length] = '\0';
		i = 0;
	}
	return text;
}

/* A comment after a rule needs a blank before its '#', since "{lambda()#1}" is part of a name. */
static void cut_comment(char *line)
{
	char *hash = strchr(line, '#');

	while (hash && hash > line && hash[-1] != ' ' && hash[-1] != '\t')
		hash = strchr(hash + 1, '#');
	if (hash)
		*hash = '\0';
}

/* Returns what is wrong with the line, or NULL. */
static const char *parse_line(suppression_rules *rules, const char *origin, char *line)
{
	static const char keyword[] = "leak";

	line = trim(line);
	cut_comment(line);
	if (*line == '\0')
		return NULL;

	char *rest = strncasecmp(line, keyword, strlen(keyword)) == 0 ? trim(line + strlen(keyword)) : NULL;

	if (!rest || *rest != ':')
		return "expected leak:PATTERN";
	rest = trim(rest + 1);
	if (*rest == '\0')
		return "the pattern is empty";
	vec_push(rules, (struct suppression_rule){ xstrdup(rest), origin });
	return NULL;
}

bool suppression_rules_parse(suppression_rules *rules, const char *origin, const char *text, size_t size,
                             struct xt_error *err)
{
	bool all_right = true;

	for (size_t start = 0, number = 1; start < size; number++) {
		size_t end = start;

		while (end < size && text[end] != '\n' && text[end] != '\r')
			end++;

		int length = (int)(end - start);
		AUTO_FREE char *line = xasprintf("%.*s", length, text + start);
		const char *fault = strlen(line) < end - start ? "this is not text" : parse_line(rules, origin, line);

		if (fault && all_right)
			all_right = failure(err, "%s:%zu: %s: \"%.*s\"", origin, number, fault,
			                    MIN(length, QUOTED_BYTES), text + start);
		start = end + 1 + (end + 1 < size && text[end] == '\r' && text[end + 1] == '\n');
	}
	return all_right;
}

/* What Windows calls "Unicode", and what PowerShell's > writes. */
static bool parse_utf16(suppression_rules *rules, const char *path, const struct mapped_file *file,
                        struct xt_error *err)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if (converter == (iconv_t)-1)
		return failure(err, "%s: the file is in UTF-16; save it as UTF-8", path);

	size_t in_left = file->size, out_left = 2 * file->size;
	char *text = xcalloc(out_left, 1), *in = (char *)file->data, *out = text;
	bool parsed = iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1
	                      ? failure(err, "%s: the file is not valid UTF-16; save it as UTF-8", path)
	                      : suppression_rules_parse(rules, path, text, out - text, err);

	iconv_close(converter);
	free(text);
	return parsed;
}

static bool parse_file(suppression_rules *rules, const char *path, const struct mapped_file *file, struct xt_error *err)
{
	if (file->size > MAX_FILE_BYTES)
		return failure(err, "%s: too large for a suppression file (over %d MiB)", path, MAX_FILE_BYTES >> 20);
	if (file->size >= 2 && (memcmp(file->data, "\xff\xfe", 2) == 0 || memcmp(file->data, "\xfe\xff", 2) == 0))
		return parse_utf16(rules, path, file, err);
	return suppression_rules_parse(rules, path, (const char *)file->data, file->size, err);
}

bool suppression_rules_read(suppression_rules *rules, const char *path, struct xt_error *err)
{
	struct mapped_file file;
	bool read = mapped_file_open(&file, path, err) && parse_file(rules, path, &file, err);

	mapped_file_close(&file);
	return read;
}

void suppression_rules_destroy(suppression_rules *rules)
{
	vec_for(rule, rules)
		free(rule->pattern);
	vec_free(rules);
}
