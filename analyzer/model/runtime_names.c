#include "analyzer/model/runtime_names.h"

#include "analyzer/model/known_code.h"
#include "symbols/symbolizer.h"

void runtime_names_note_trace(struct runtime_names *names, const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;
	bool has_nameless_libc = false;

	vec_for(module, &catalog->modules)
		has_nameless_libc |= module->detail == MODULE_NO_NAMES &&
		                     module_kind_of(catalog_text(catalog, module->path)) == MODULE_LIBC;
	names->any_raw |= has_nameless_libc && catalog->symbols.count == 0;
}

void runtime_names_look_up(struct runtime_names *names, const struct catalog *catalog)
{
	if (!names->any_raw)
		return;

	struct catalog *files = &names->files;
	AUTO_FREE bool *is_runtime = xcalloc(catalog->modules.count, sizeof(*is_runtime));

	catalog_init(files);
	names->looked_up = true;
	for (uint32_t id = 1; id < catalog->modules.count; id++) {
		const char *path = catalog_text(catalog, catalog->modules.items[id].path);
		const char *build_id = catalog_text(catalog, catalog->modules.items[id].build_id);

		is_runtime[id] = module_kind_of(path) != MODULE_OF_USER;
		vec_push(&files->modules, (struct module){ .path = names_intern(&files->names, path),
		                                           .build_id = names_intern(&files->names, build_id) });
	}
	for (uint32_t id = 1; id < catalog->frames.count; id++) {
		const struct frame *frame = &catalog->frames.items[id];

		if (!is_runtime[frame->module] || frame->symbol_count > 0)
			continue;
		idmap_put(&names->frame_in_files, id, files->frames.count);
		vec_push(&files->frames, (struct frame){ .offset = frame->offset, .module = frame->module });
	}

	struct symbol_search search = { .needs_build_id = true };
	struct symbolizer *symbolizer = symbolizer_create(files, &search);

	symbolizer_finish(symbolizer);
	symbolizer_destroy(symbolizer);
}

bool runtime_names_cover(const struct runtime_names *names, uint32_t module)
{
	return !names->any_raw || (names->looked_up && names->files.modules.items[module].detail != MODULE_NO_NAMES);
}

/* Changes `catalog` to the one that the frame is in. */
static const struct frame *find_frame(const struct runtime_names *names, const struct catalog **catalog, uint32_t frame)
{
	uint32_t in_files = idmap_get(&names->frame_in_files, frame);

	if (in_files)
		*catalog = &names->files;
	return &(*catalog)->frames.items[in_files ?: frame];
}

uint32_t runtime_names_count(const struct runtime_names *names, const struct catalog *catalog, uint32_t frame)
{
	return find_frame(names, &catalog, frame)->symbol_count ?: 1;
}

const char *runtime_names_get(const struct runtime_names *names, const struct catalog *catalog, uint32_t frame,
                              uint32_t index)
{
	const struct frame *found = find_frame(names, &catalog, frame);

	if (index >= found->symbol_count)
		return "";
	return catalog_text(catalog, catalog->symbols.items[found->first_symbol + index].function);
}

void runtime_names_destroy(struct runtime_names *names)
{
	if (names->looked_up)
		catalog_destroy(&names->files);
	idmap_destroy(&names->frame_in_files);
}
