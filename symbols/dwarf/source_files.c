#include "symbols/dwarf/source_files.h"

#include <dwarf.h>

#include "symbols/dwarf/encoding.h"

struct field {
	const char *text;
	uint64_t number;
};

static struct field read_field(struct cursor *in, uint64_t form, const struct line_format *format)
{
	static const uint8_t fixed_sizes[] = {
		[DW_FORM_data1] = 1, [DW_FORM_data2] = 2, [DW_FORM_data4] = 4, [DW_FORM_data8] = 8
	};
	struct field field = { .text = "" };

	if (form == DW_FORM_string) {
		field.text = cursor_string(in);
	} else if (form == DW_FORM_line_strp || form == DW_FORM_strp) {
		struct section *section =
			&format->file->sections[form == DW_FORM_strp ? SECTION_STR : SECTION_LINE_STR];
		struct cursor strings =
			cursor_from(section_prefix(section, UINT64_MAX), cursor_fixed(in, format->offset_size));

		field.text = cursor_string(&strings);
		if (strings.failed)
			cursor_reject(in);
	} else if (form == DW_FORM_udata) {
		field.number = cursor_varint(in);
	} else if (form == DW_FORM_block) {
		cursor_sized(in);
	} else if (form == DW_FORM_data16) {
		cursor_take(in, 16);
	} else {
		field.number = cursor_fixed(in, form < LENGTH(fixed_sizes) ? fixed_sizes[form] : 0);
	}
	return field;
}

/* DWARF 5 describes the fields of an entry, then lists the entries. */
static void read_described_entries(struct source_files *list, bool are_files, struct cursor *in,
                                   const struct line_format *format)
{
	size_t field_count = cursor_fixed(in, 1);
	const struct cursor description = *in;

	for (size_t i = 0; i < 2 * field_count; i++)
		cursor_varint(in);
	for (uint64_t left = cursor_varint(in); left > 0 && field_count > 0 && !in->failed; left--) {
		struct source_file entry = { .name = "" };
		struct cursor fields = description;

		for (size_t i = 0; i < field_count; i++) {
			uint64_t content = cursor_varint(&fields);
			struct field field = read_field(in, cursor_varint(&fields), format);

			if (content == DW_LNCT_path)
				entry.name = field.text;
			else if (content == DW_LNCT_directory_index)
				entry.folder = field.number;
		}
		vec_push(are_files ? &list->files : &list->folders, entry);
	}
}

/* Before DWARF 5, both lists count from 1 and end with an empty name. */
static void read_plain_entries(struct source_files *list, struct cursor *in)
{
	vec_push(&list->folders, (struct source_file){ .name = "" });
	vec_push(&list->files, (struct source_file){ .name = "" });
	for (const char *name; *(name = cursor_string(in));)
		vec_push(&list->folders, (struct source_file){ .name = name });
	for (const char *name; *(name = cursor_string(in));) {
		vec_push(&list->files, (struct source_file){ .name = name, .folder = cursor_varint(in) });
		cursor_varint(in); /* its time */
		cursor_varint(in); /* its size */
	}
}

bool source_files_read(struct source_files *list, struct cursor in, const struct line_format *format,
                       const char *build_folder)
{
	list->build_folder = build_folder ?: "";
	if (format->version < 5) {
		read_plain_entries(list, &in);
		return !in.failed;
	}
	read_described_entries(list, false, &in, format);
	read_described_entries(list, true, &in, format);
	if (list->folders.count > 0) {
		if (!*list->build_folder || *list->folders.items[0].name == '/')
			list->build_folder = list->folders.items[0].name;
		list->folders.items[0].name = "";
	}
	return !in.failed;
}

/* Removes, in place, empty parts, "." and every ".." that has a part before it. */
static void tidy_path(char *path)
{
	char *start = path + (*path == '/'), *out = start, *kept = start;

	for (const char *part = start; *part;) {
		size_t length = strcspn(part, "/"), step = length + (part[length] == '/');
		bool is_up = length == 2 && part[0] == '.' && part[1] == '.';

		if (is_up && out > kept) {
			for (out--; out > kept && out[-1] != '/';)
				out--;
		} else if (length > 1 || (length == 1 && *part != '.')) {
			out = (char *)memmove(out, part, step) + step;
			kept = is_up ? out : kept;
		}
		part += step;
	}
	*out = '\0';
}

const char *source_files_path(struct source_files *list, uint64_t number)
{
	if (number >= list->files.count || !*list->files.items[number].name)
		return NULL;

	struct source_file *file = &list->files.items[number];

	if (file->path)
		return file->path;

	bool has_folder = *file->name != '/' && file->folder < list->folders.count;
	const char *folder = has_folder ? list->folders.items[file->folder].name : "";
	const char *base = *file->name == '/' || *folder == '/' ? "" : list->build_folder;

	file->path = xasprintf("%s%s%s%s%s", base, *base ? "/" : "", folder, *folder ? "/" : "", file->name);
	tidy_path(file->path);
	return file->path;
}

void source_files_destroy(struct source_files *list)
{
	vec_for(file, &list->files)
		free(file->path);
	vec_free(&list->files);
	vec_free(&list->folders);
}
