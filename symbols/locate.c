#include "symbols/locate.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "common/base/safe_open.h"
#include "symbols/debuginfod.h"
#include "symbols/wire.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* One search for one file. */
struct file_query {
	const struct module_origin *origin;
	const char *build_id;
	const char *name;  /* its likely file name */
	const char *link;  /* its stated path inside a debug folder, or NULL */
	uint32_t link_crc; /* proof of a match where there is no build-id */
	bool wants_binary; /* any file that matches will do */
	file_test *accept; /* if set, this alone decides */
	void *context;
	enum module_detail known; /* a file must say more than this */

	struct elf_file *found;
	char *rejected; /* why the first file that looked right is not used */
};

void origin_note(const struct module_origin *origin, const char *format, ...)
{
	char text[2 * PATH_MAX];

	FORMAT_ARGUMENTS(text, format);
	origin->note(text);
}

/* For "%.*s": the folder, with its final slash. */
static int folder_length(const char *path)
{
	return basename(path) - path;
}

static enum module_detail detail_of(const struct elf_file *file)
{
	if (!file)
		return MODULE_NO_NAMES;
	if (file->headers[SECTION_INFO])
		return MODULE_LINES;
	return file->headers[SECTION_SYMTAB] ? MODULE_FUNCTIONS : MODULE_EXPORTS_ONLY;
}

static bool is_over(const struct file_query *query)
{
	return query->found && (query->wants_binary || query->accept || query->known == MODULE_LINES);
}

static void reject(struct file_query *query, const char *path, const char *cause)
{
	const char *module = strcmp(path, query->origin->path) == 0 ? "names" : query->origin->path;

	if (!query->rejected)
		query->rejected = xasprintf("%s was not used for %s: %s.", path, module, cause);
}

/* For a module that came without a build-id. */
static bool is_same_file(const struct module_origin *origin, const struct elf_file *file, int fd)
{
	struct stat status;

	return (origin->flags & MODULE_FLAG_TRUST_PATH && !*file->build_id) ||
	       (fstat(fd, &status) == 0 && file_identity(&status) == origin->identity);
}

/* NULL if it is the right file. */
static const char *objection(const struct file_query *query, struct elf_file *file, int fd)
{
	if (query->accept)
		return query->accept(file, query->context) ? NULL : "it is from another build";
	if (*query->build_id)
		return strcmp(query->build_id, file->build_id) == 0 ? NULL : "its build-id differs";
	if (query->wants_binary)
		return is_same_file(query->origin, file, fd)
		               ? NULL
		               : "without a build-id, nothing shows that it is the same file";
	return crc32_z(0, file->bytes.next, cursor_left(&file->bytes)) == query->link_crc ? NULL
	                                                                                  : "its checksum differs";
}

static void weigh(struct file_query *query, struct elf_file *file, const char *path, int fd)
{
	if (!file) {
		if (errno == ENOMEM)
			reject(query, path, "it does not fit in the address space");
		return;
	}

	bool is_useful = query->wants_binary || query->accept || detail_of(file) > query->known;
	const char *cause = is_useful ? objection(query, file, fd) : NULL;

	if (cause)
		reject(query, path, cause);
	if (cause || !is_useful) {
		elf_file_close(file);
		return;
	}
	elf_file_close(query->found);
	query->found = file;
	query->known = detail_of(file);
}

static void weigh_and_close(struct file_query *query, int fd, const char *path)
{
	if (fd >= 0) {
		weigh(query, elf_file_from_fd(fd, path), path, fd);
		close(fd);
	}
}

/* Where a path may start. */
struct root {
	int fd;
	const char *prefix;
};

PRINTF_LIKE(3) static void try_path(struct file_query *query, struct root root, const char *format, ...)
{
	char rest[PATH_MAX + 1], path[PATH_MAX]; /* so a `rest` that was cut never fits */

	if (is_over(query))
		return;
	FORMAT_ARGUMENTS(rest, format);
	if (snprintf(path, sizeof(path), "%s%s%s", root.prefix, *root.prefix && *rest != '/' ? "/" : "", rest) <
	    PATH_MAX)
		weigh_and_close(query, open_regular_file(root.fd, path), path);
}

typedef void root_visitor(struct file_query *query, struct root root, const char *path);

/* The process's root, the sysroot, then our own. */
static void visit_roots(struct file_query *query, root_visitor *visit, const char *path)
{
	const char *sysroot = query->origin->search->sysroot;

	if (query->origin->root_fd >= 0)
		visit(query, (struct root){ query->origin->root_fd, "" }, path);
	if (sysroot && *sysroot)
		visit(query, (struct root){ -1, sysroot }, path);
	visit(query, (struct root){ -1, "" }, path);
}

static void try_exact(struct file_query *query, struct root root, const char *path)
{
	try_path(query, root, "%s", path);
}

static void try_beside(struct file_query *query, struct root root, const char *path)
{
	const char *names[] = { query->link, query->name };

	for (size_t i = query->link ? 0 : 1; i < LENGTH(names); i++) {
		try_path(query, root, "%.*s%s", folder_length(path), path, names[i]);
		try_path(query, root, "%.*s.debug/%s", folder_length(path), path, names[i]);
	}
}

/* A folder of debug files may be laid out by build-id, mirror the file system, or be flat. */
static void try_folder(struct file_query *query, struct root root, const char *folder)
{
	const char *path = query->origin->path, *id = query->build_id;
	const char *names[] = { query->link, query->name, query->accept || !*id ? NULL : basename(path) };

	if (strlen(id) > 2) {
		try_path(query, root, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
		try_path(query, root, "%s/.build-id/%.2s/%s", folder, id, id + 2);
	}
	for (size_t i = 0; i < LENGTH(names); i++) {
		if (names[i]) {
			try_path(query, root, "%s%s%.*s%s", folder, *path == '/' ? "" : "/", folder_length(path), path,
			         names[i]);
			try_path(query, root, "%s/%s", folder, names[i]);
		}
	}
}

static void try_search_folders(struct file_query *query)
{
	const struct symbol_search *search = query->origin->search;
	char *list = xasprintf("%s:%s", search->debug_paths ?: "", search->extra_paths ?: ""), *rest = list;

	for (const char *folder; (folder = strsep(&rest, ":"));)
		if (*folder)
			try_folder(query, (struct root){ -1, "" }, folder);
	free(list);
}

static void try_debug_folders(struct file_query *query)
{
	struct xt_error err = { "" };

	try_search_folders(query);
	visit_roots(query, try_folder, SYSTEM_DEBUG_FOLDER);
	if (!is_over(query) && *query->build_id && query->origin->flags & MODULE_FLAG_DEBUGINFOD)
		weigh_and_close(query, debuginfod_fetch(query->build_id, &err), "A file from debuginfod");
	if (*err.text)
		query->origin->note(err.text);
}

/* A rejected file is reported only if no file as good was found. */
static struct elf_file *end_query(struct file_query *query, bool is_satisfied)
{
	if (query->rejected && !is_satisfied)
		query->origin->note(query->rejected);
	free(query->rejected);
	return query->found;
}

static void read_debuglink(struct file_query *query, struct elf_file *binary)
{
	struct cursor in = elf_file_read(binary, SECTION_DEBUGLINK);
	const char *link = cursor_string(&in);

	if (*link && cursor_left(&in) >= sizeof(query->link_crc)) {
		query->link = basename(link);
		memcpy(&query->link_crc, in.end - sizeof(query->link_crc), sizeof(query->link_crc));
	}
}

static struct elf_file *locate_debug_file(const struct module_origin *origin, struct elf_file *binary)
{
	AUTO_FREE char *name = xasprintf("%s.debug", basename(origin->path));
	struct file_query query = { .origin = origin,
		                    .build_id = binary ? binary->build_id : origin->build_id,
		                    .name = name,
		                    .known = detail_of(binary) };

	if (binary)
		read_debuglink(&query, binary);
	if (*query.build_id || query.link) {
		visit_roots(&query, try_beside, origin->path);
		visit_roots(&query, try_exact, origin->path); /* the sysroot may have a stripped copy of ours */
		try_debug_folders(&query);
	}
	return end_query(&query, is_over(&query));
}

static void take_given_file(struct file_query *query, struct module_origin *origin)
{
	struct elf_file *file = elf_file_from_pin(&origin->given, origin->path);

	if (file && !*origin->build_id)
		query->found = file;
	else
		weigh(query, file, origin->path, -1);
}

struct module_files locate_module(struct module_origin *origin)
{
	struct file_query query = {
		.origin = origin, .build_id = origin->build_id, .name = basename(origin->path), .wants_binary = true
	};
	struct module_files files = { 0 };

	if (origin->given.data)
		take_given_file(&query, origin);
	visit_roots(&query, try_exact, origin->path);
	if (*origin->build_id)
		try_search_folders(&query);
	if (detail_of(query.found) < MODULE_LINES)
		files.debug = locate_debug_file(origin, query.found);
	files.binary = end_query(&query, query.found || files.debug);
	return files;
}

static bool has_build_id(struct elf_file *candidate, void *build_id)
{
	return strcmp(candidate->build_id, build_id) == 0;
}

struct elf_file *locate_shared_dwarf(const struct module_origin *origin, struct elf_file *debug)
{
	struct cursor in = elf_file_read(debug, SECTION_DEBUGALTLINK);
	const char *link = cursor_string(&in);

	if (!*link || cursor_left(&in) == 0)
		return NULL;

	/* A relative link starts where the debug file really is, and a build-id folder holds symbolic links. */
	AUTO_FREE char *real = realpath(debug->path, NULL) ?: xstrdup(debug->path);
	AUTO_FREE char *path = xasprintf("%.*s%s", *link == '/' ? 0 : folder_length(real), real, link);
	AUTO_FREE char *build_id = hex_text(in);
	struct file_query query = { .origin = origin,
		                    .build_id = build_id,
		                    .name = basename(link),
		                    .link = strstr(link, ".dwz/"),
		                    .accept = has_build_id,
		                    .context = build_id };

	visit_roots(&query, try_exact, path);
	visit_roots(&query, try_beside, real);
	try_debug_folders(&query);
	if (!query.found && !query.rejected)
		origin_note(origin, "Names of inlined functions are missing in %s: %s was not found.", origin->path,
		            link);
	return end_query(&query, query.found);
}

struct elf_file *locate_split_dwarf(const struct module_origin *origin, const char *path, file_test *accept,
                                    void *context)
{
	struct file_query query = {
		.origin = origin, .build_id = "", .name = basename(path), .accept = accept, .context = context
	};

	visit_roots(&query, try_exact, path);
	visit_roots(&query, try_beside, origin->path);
	try_debug_folders(&query);
	return end_query(&query, query.found);
}
