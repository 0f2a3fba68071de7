#include "common/protocol/preload_env.h"

#include <string.h>

#include "common/protocol/protocol.h"

#define PRELOAD "LD_PRELOAD"
#define LIBRARY_PATH "LD_LIBRARY_PATH"
#define PRELOAD_SEPARATORS ": "

static const char *value_if_named(const char *entry, const char *name)
{
	size_t length = strlen(name);

	return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *environment_value(char *const *environment, const char *name)
{
	const char *value = NULL;

	/* Of duplicates, the loader takes the last. */
	for (; environment && *environment; environment++)
		value = value_if_named(*environment, name) ?: value;
	return value;
}

static const char *value_or_empty(const struct preload_edit *edit, const char *name)
{
	return environment_value(edit->environment, name) ?: "";
}

/* LD_PRELOAD cannot hold a space, but LD_LIBRARY_PATH can. Returns the length of the folder to put there, or 0. */
static size_t library_folder_length(const struct preload_edit *edit)
{
	return strchr(edit->shim_path, ' ') ? (size_t)(strrchr(edit->shim_path, '/') - edit->shim_path) : 0;
}

static const char *preload_entry(const struct preload_edit *edit)
{
	return library_folder_length(edit) ? SHIM_FILE_NAME : edit->shim_path;
}

static bool starts_list(const char *list, const char *entry, size_t length, const char *separators)
{
	return strncmp(list, entry, length) == 0 && strchr(separators, list[length]);
}

bool preload_edit_is_done(const struct preload_edit *edit)
{
	const char *preload = value_or_empty(edit, PRELOAD), *entry = preload_entry(edit);
	size_t folder_length = library_folder_length(edit);

	if (!edit->recorder)
		return !strstr(preload, SHIM_FILE_NAME) && !environment_value(edit->environment, RECORDER_VARIABLE);
	return strcmp(value_or_empty(edit, RECORDER_VARIABLE), edit->recorder) == 0 &&
	       starts_list(preload, entry, strlen(entry), PRELOAD_SEPARATORS) &&
	       (folder_length == 0 ||
	        starts_list(value_or_empty(edit, LIBRARY_PATH), edit->shim_path, folder_length, ":"));
}

static size_t count_slots(const struct preload_edit *edit)
{
	enum { ADDED_AND_END = 4 };
	size_t count = 0;

	while (edit->environment && edit->environment[count])
		count++;
	return count + ADDED_AND_END;
}

size_t preload_edit_size(const struct preload_edit *edit)
{
	size_t text_bytes = sizeof(PRELOAD "=:" LIBRARY_PATH "=:" RECORDER_VARIABLE "=") + 3 + ADDRESS_BYTES +
	                    2 * strlen(edit->shim_path) + strlen(value_or_empty(edit, PRELOAD)) +
	                    (library_folder_length(edit) ? strlen(value_or_empty(edit, LIBRARY_PATH)) : 0);

	return count_slots(edit) + text_bytes / sizeof(char *) + 1;
}

static bool is_shim(const char *entry, size_t length)
{
	size_t name_length = strlen(SHIM_FILE_NAME);

	return length >= name_length && memcmp(entry + length - name_length, SHIM_FILE_NAME, name_length) == 0;
}

/* These two write a variable's value and return its end. */
static char *write_preload(const struct preload_edit *edit, char *value)
{
	char *end = edit->recorder ? stpcpy(value, preload_entry(edit)) : value;

	for (const char *entry = value_or_empty(edit, PRELOAD); *entry;) {
		size_t length = strcspn(entry, PRELOAD_SEPARATORS);

		if (length > 0 && !is_shim(entry, length))
			end = mempcpy(end > value ? stpcpy(end, ":") : end, entry, length);
		entry += length + (entry[length] != '\0');
	}
	return end;
}

static char *write_library_path(const struct preload_edit *edit, char *value)
{
	const char *rest = value_or_empty(edit, LIBRARY_PATH);
	size_t length = library_folder_length(edit);
	char *end = edit->recorder ? mempcpy(value, edit->shim_path, length) : value;

	if (starts_list(rest, edit->shim_path, length, ":"))
		rest += length + (rest[length] != '\0');
	return stpcpy(end > value && *rest ? stpcpy(end, ":") : end, rest);
}

static char *write_recorder(const struct preload_edit *edit, char *value)
{
	return edit->recorder ? stpcpy(value, edit->recorder) : value;
}

char **preload_edit_apply(const struct preload_edit *edit, char **room)
{
	static const struct {
		const char *name;
		char *(*write_value)(const struct preload_edit *edit, char *value);
	} variables[] = {
		{ PRELOAD, write_preload },
		{ RECORDER_VARIABLE, write_recorder },
		{ LIBRARY_PATH, write_library_path },
	};
	size_t edited = LENGTH(variables) - (library_folder_length(edit) == 0);
	char **slot = room, *text = (char *)(room + count_slots(edit));

	for (char *const *entry = edit->environment; entry && *entry; entry++) {
		bool replaced = false;

		for (size_t i = 0; i < edited; i++)
			replaced |= value_if_named(*entry, variables[i].name) != NULL;
		if (!replaced)
			*slot++ = *entry;
	}
	for (size_t i = 0; i < edited; i++) {
		char *value = stpcpy(stpcpy(text, variables[i].name), "="),
		     *end = variables[i].write_value(edit, value);

		*end = '\0';
		if (end > value)
			*slot++ = text;
		text = end + 1;
	}
	*slot = NULL;
	return room;
}
