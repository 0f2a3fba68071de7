/* Brings the code and stacks of a second trace into the report's catalog. */
#include "analyzer/model/internals.h"
#include "analyzer/read/translation.h"

static uint64_t module_identity(const struct module *module)
{
	return module->build_id ? module->build_id : (uint64_t)module->path << 32;
}

static uint32_t *import_modules(struct report_internals *internals, const struct translation *ids)
{
	uint32_t *modules = xcalloc(ids->from->modules.count, sizeof(*modules));
	size_t known = ids->to->modules.count, shared = 0;
	AUTO_IDMAP by_identity = { 0 }, counted = { 0 };

	for (uint32_t id = 1; id < known; id++) {
		idmap_put(&by_identity, module_identity(&ids->to->modules.items[id]), id);
		vec_extend(&internals->module_traces, id + 1);
		internals->module_traces.items[id] = MAX(internals->module_traces.items[id], 1);
	}
	for (uint32_t id = 1; id < ids->from->modules.count; id++) {
		struct module module = ids->from->modules.items[id];

		module.path = import_name(ids, module.path);
		module.build_id = import_name(ids, module.build_id);
		modules[id] = idmap_get(&by_identity, module_identity(&module));
		if (!modules[id]) {
			modules[id] = ids->to->modules.count;
			vec_push(&ids->to->modules, module);
			idmap_put(&by_identity, module_identity(&module), modules[id]);
		}
		if (idmap_get(&counted, modules[id]))
			continue;
		idmap_put(&counted, modules[id], 1);
		vec_extend(&internals->module_traces, modules[id] + 1);
		internals->module_traces.items[modules[id]]++;
		shared += modules[id] < known;
	}
	/* One more library is the same program. One in place of another is another build. */
	internals->by_function |= ids->to->modules.count > known && shared + 1 < known;
	/* A script may have been edited, and no build-id tells. */
	vec_for(frame, &ids->from->frames)
		internals->by_function |= frame->module == 0 && frame->symbol_count > 0 &&
		                          ids->from->symbols.items[frame->first_symbol].file != 0;
	return modules;
}

/* Without a build-id, an offset alone says nothing: the file may have been rebuilt. */
static uint64_t frame_identity(const struct catalog *catalog, const struct frame *frame, const struct symbol *symbols)
{
	uint64_t identity = hash_word(hash_word(0, frame->module), frame->offset);

	if (catalog->modules.items[frame->module].build_id || frame->symbol_count == 0)
		return identity;
	return hash_bytes(identity, symbols + frame->first_symbol, frame->symbol_count * sizeof(*symbols));
}

static uint32_t *import_frames(const struct translation *ids, const uint32_t *modules)
{
	struct catalog *to = ids->to;
	uint32_t *frames = xcalloc(ids->from->frames.count, sizeof(*frames));
	AUTO_FREE struct symbol *symbols = xcalloc(ids->from->symbols.count + 1, sizeof(*symbols));
	AUTO_IDMAP by_identity = { 0 };

	for (size_t i = 0; i < ids->from->symbols.count; i++) {
		struct symbol symbol = ids->from->symbols.items[i];

		symbols[i] = (struct symbol){ import_name(ids, symbol.function), import_name(ids, symbol.file),
			                      symbol.line };
	}
	for (uint32_t id = 1; id < to->frames.count; id++)
		idmap_put(&by_identity, frame_identity(to, &to->frames.items[id], to->symbols.items), id);
	for (uint32_t id = 1; id < ids->from->frames.count; id++) {
		struct frame frame = ids->from->frames.items[id];

		frame.module = modules[frame.module];
		frames[id] = idmap_get(&by_identity, frame_identity(to, &frame, symbols));
		if (!frames[id]) {
			frames[id] = to->frames.count;
			vec_push(&to->frames,
			         (struct frame){ frame.offset, frame.module, .into_function = frame.into_function });
		}
		if (frame.symbol_count > to->frames.items[frames[id]].symbol_count)
			catalog_set_symbols(to, frames[id], symbols + frame.first_symbol, frame.symbol_count);
	}
	return frames;
}

static uint64_t node_identity(struct stack_node node)
{
	return (uint64_t)node.parent << 32 | node.frame;
}

uint32_t *merge_stacks(struct report *report, const struct catalog *other, uint32_t **frame_ids)
{
	struct translation ids = { .to = &report->profile.catalog, .from = other };
	AUTO_FREE uint32_t *modules = import_modules(report->internals, &ids);
	const uint32_t *frames = *frame_ids = import_frames(&ids, modules);
	uint32_t *stacks = xcalloc(other->stacks.count, sizeof(*stacks));
	AUTO_IDMAP by_identity = { 0 };

	for (uint32_t id = 1; id < ids.to->stacks.count; id++)
		idmap_put(&by_identity, node_identity(ids.to->stacks.items[id]), id);
	for (uint32_t id = 1; id < other->stacks.count; id++) {
		struct stack_node node = { stacks[other->stacks.items[id].parent],
			                   frames[other->stacks.items[id].frame] };

		stacks[id] = idmap_get(&by_identity, node_identity(node));
		if (!stacks[id]) {
			stacks[id] = ids.to->stacks.count;
			vec_push(&ids.to->stacks, node);
		}
	}
	return stacks;
}
