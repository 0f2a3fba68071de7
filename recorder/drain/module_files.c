#include "recorder/drain/module_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "recorder/log.h"

static int open_in_proc(pid_t pid, char *name)
{
	int fd = reopen_regular_file(procfs_open(pid, name, O_PATH));

	free(name);
	return fd;
}

/* The kernel knows the absolute path, whatever the working folder was when the module was loaded. */
static int open_by_mapping(struct catalog *catalog, pid_t pid, uint64_t address, name_id *path, bool *is_deleted)
{
	struct maps_reader maps;
	struct procfs_mapping mapping;
	int fd = -1;

	if (!maps_open(&maps, pid, "maps"))
		return -1;
	while (maps_next(&maps, &mapping) && mapping.start <= address) {
		if (address >= mapping.end || mapping.path[0] != '/')
			continue;
		*path = names_intern(&catalog->names, mapping.path);
		*is_deleted = mapping.deleted;
		fd = open_in_proc(pid, xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping.start, mapping.end));
		break;
	}
	maps_close(&maps);
	return fd;
}

static int open_module(struct catalog *catalog, pid_t pid, uint64_t address, bool is_executable, name_id *path)
{
	bool is_deleted = false;
	int fd = open_by_mapping(catalog, pid, address, path, &is_deleted);
	const char *text = catalog_text(catalog, *path);

	if (fd < 0 && is_executable)
		fd = open_in_proc(pid, xstrdup("exe"));
	if (fd >= 0 || is_deleted)
		return fd;
	fd = open_in_proc(pid, xasprintf("%s/%s", text[0] == '/' ? "root" : "cwd", text));
	return fd >= 0 ? fd : reopen_regular_file(open(text, O_PATH | O_CLOEXEC));
}

uint32_t module_files_adopt(struct recording *recording, pid_t pid, const struct module_record *record,
                            bool *needs_exports)
{
	struct catalog *catalog = &recording->catalog;
	uint32_t id = idmap_get(&recording->stacks.module_of_salt, record->salt);
	char build_id[2 * sizeof(record->build_id) + 1] = "";

	if (id != 0)
		return id;
	for (size_t i = 0; i < record->build_id_bytes; i++)
		sprintf(build_id + 2 * i, "%02x", record->build_id[i]);

	struct module module = { .path = names_intern(&catalog->names, record->path),
		                 .build_id = names_intern(&catalog->names, build_id) };
	int fd = open_module(catalog, pid, record->mapped_address, record->is_executable, &module.path);

	id = catalog->modules.count;
	vec_push(&catalog->modules, module);
	idmap_put(&recording->stacks.module_of_salt, record->salt, id);
	log_debug("module %s%s", catalog_text(catalog, module.path), fd < 0 ? ": its file cannot be opened" : "");
	*needs_exports = fd < 0 && recording->symbolizer;
	if (fd >= 0 && recording->symbolizer)
		symbolizer_give_file(recording->symbolizer, id, fd, procfs_open(pid, "root", O_PATH | O_DIRECTORY));
	else
		close_if_open(&fd);
	return id;
}

int module_files_reopen(struct recording *recording, pid_t pid, const struct stream_module *module)
{
	name_id path = recording->catalog.modules.items[module->module].path;

	return open_module(&recording->catalog, pid, module->mapped_address, module->is_executable, &path);
}
