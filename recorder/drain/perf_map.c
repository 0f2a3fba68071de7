#include "recorder/drain/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol/affix.h"

static bool take_number(char **text, uint64_t *number)
{
	*text += strspn(*text, " \t");
	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, text, 16);
	return errno == 0 && isblank((unsigned char)**text);
}

/* Cuts ":NUMBER" off the end. */
static bool cut_number(char *text, uint32_t *number)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return false;
	*number = (uint32_t)MIN(strtoull(colon + 1, NULL, 10), UINT32_MAX);
	*colon = '\0';
	return true;
}

/* V8 writes "JS:*name file:line:column", with a mark for each tier. The tiers of a function get one name. */
static void parse_v8_name(char *name, struct perf_map_entry *entry)
{
	static const char *const kinds[] = { "JS:",     "LazyCompile:", "Function:", "InterpretedFunction:",
		                             "Script:", "Eval:" };

	for (size_t i = 0; i < LENGTH(kinds); i++) {
		if (!starts_with(name, kinds[i]))
			continue;
		name += strlen(kinds[i]);
		name += *name && strchr("~^+*", *name);
		name += *name == '\'';
		char *blank = strstr(name, " /") ?: strstr(name, " file://") ?: strrchr(name, ' ');

		if (blank && cut_number(blank, &entry->line)) {
			cut_number(blank, &entry->line);
			*blank++ = '\0';
			entry->file = blank + (starts_with(blank, "file://") ? strlen("file://") : 0);
		}
		entry->function = *name ? name : "(anonymous)";
		return;
	}
}

/* .NET ends a name with its tier in brackets. */
static void cut_dotnet_tier(char *name)
{
	char *tier = strstr(name, ")[");

	if (tier && strstr(name, "::") && ends_with(tier, "]"))
		tier[1] = '\0';
}

bool perf_map_parse(char *line, struct perf_map_entry *entry)
{
	uint64_t start, size;

	if (!take_number(&line, &start) || !take_number(&line, &size) || size == 0 || start + size < start)
		return false;
	line += strspn(line, " \t");
	for (size_t length = strlen(line); length > 0 && isspace((unsigned char)line[length - 1]);)
		line[--length] = '\0';
	*entry = (struct perf_map_entry){ { start, start + size }, line, "", 0 };
	cut_dotnet_tier(line);
	parse_v8_name(line, entry);
	return *line;
}
