#include "recorder/drain/stack_table.h"

#include <string.h>

#include "common/protocol/limits.h"
#include "recorder/drain/process_stream.h"

#define CUT_FRAME_NAME "[stack cut]"

enum { PREFETCHED_FRAMES = 4 };

void stack_table_init(struct stack_table *table)
{
	*table = (struct stack_table){ 0 };
	idmap_put(&table->stack_of_hash, EMPTY_STACK_HASH, 1);
	vec_push(&table->depths, 0);
}

void stack_table_destroy(struct stack_table *table)
{
	idmap_destroy(&table->stack_of_hash);
	idmap_destroy(&table->frame_of_key);
	idmap_destroy(&table->module_of_salt);
	vec_free(&table->depths);
}

uint32_t stack_table_frame(struct recording *recording, const struct stream_module *module, uint64_t address)
{
	struct catalog *catalog = &recording->catalog;
	uint32_t frame = idmap_get(&recording->stacks.frame_of_key, address + module->key_offset);

	if (likely(frame != 0))
		return frame;
	frame = catalog->frames.count;
	vec_push(&catalog->frames, (struct frame){ .offset = address - module->bias, .module = module->module });
	idmap_put(&recording->stacks.frame_of_key, address + module->key_offset, frame);
	return frame;
}

/* Code that is known by a key has no module in the catalog, and the key as its offset. */
static const struct stream_module named_frames = { .announced = true };

static uint32_t named_frame(struct recording *recording, uint64_t key, const char *function, const char *file,
                            uint32_t line)
{
	struct catalog *catalog = &recording->catalog;
	size_t known_frames = catalog->frames.count;
	uint32_t frame = stack_table_frame(recording, &named_frames, key);

	if (frame >= known_frames) {
		struct symbol symbol = { names_intern(&catalog->names, function), names_intern(&catalog->names, file),
			                 line };

		catalog_set_symbols(catalog, frame, &symbol, 1);
	}
	return frame;
}

bool stack_table_name_frame(struct recording *recording, const struct named_frame_record *record, size_t size)
{
	size_t function_bytes = strlen(record->texts) + 1;

	if (offsetof(struct named_frame_record, texts) + function_bytes >= size || record->key > FRAME_ADDRESS_MASK ||
	    size > sizeof(*record) + 2 * NAMED_FRAME_TEXT_BYTES ||
	    recording->catalog.frames.count >= LIMIT_TABLE_ENTRIES)
		return false;
	named_frame(recording, record->key, record->texts, record->texts + function_bytes, record->line);
	return true;
}

static const struct stream_module *module_of(const struct process_stream *stream, uint64_t word)
{
	size_t id = word >> FRAME_MODULE_SHIFT;

	if (likely(id < stream->modules.count && stream->modules.items[id].announced))
		return &stream->modules.items[id];
	return id == 0 ? &stream->no_module : id == NAMED_FRAME_MODULE ? &named_frames : NULL;
}

static uint32_t frame_of(struct process_stream *stream, const struct stream_module *module, uint64_t address)
{
	size_t known_frames = stream->recording->catalog.frames.count;

	if (module == &stream->no_module && address == CUT_FRAME_ADDRESS)
		return named_frame(stream->recording, address, CUT_FRAME_NAME, "", 0);
	uint32_t frame = stack_table_frame(stream->recording, module, address);

	if (module == &stream->no_module && frame >= known_frames)
		generated_code_add(stream, address, frame);
	return frame;
}

static bool add_frames(struct process_stream *stream, enum stack_id stack, const uint64_t *frames,
                       const uint64_t *hashes, size_t count)
{
	struct stack_table *table = &stream->recording->stacks;
	struct catalog *catalog = &stream->recording->catalog;

	for (size_t i = 0; i < count; i++) {
		const struct stream_module *module = module_of(stream, frames[i]);

		if (table->depths.items[stack] > LIMIT_STACK_FRAMES || catalog->stacks.count >= LIMIT_TABLE_ENTRIES)
			return process_stream_reject(stream, "its stacks are too deep or too many");
		/* A hook such as system() is on the stack of what the real function allocates. */
		if (!module->is_shim) {
			uint32_t frame = frame_of(stream, module, frames[i] & FRAME_ADDRESS_MASK);

			vec_push(&table->depths, table->depths.items[stack] + 1);
			vec_push(&catalog->stacks, (struct stack_node){ stack, frame });
			stack = catalog->stacks.count - 1;
		}
		idmap_put(&table->stack_of_hash, hashes[i], stack + 1);
	}
	return true;
}

bool stack_table_define(struct process_stream *stream, const volatile uint64_t *words, size_t count)
{
	const struct idmap *stack_of_hash = &stream->recording->stacks.stack_of_hash;
	uint64_t frames[LIMIT_STACK_FRAMES + 2], hashes[LIMIT_STACK_FRAMES + 2];

	if (count == 0 || count > LENGTH(frames))
		return process_stream_reject(stream, "a stack is malformed");
	hashes[0] = words[0];
	for (size_t i = 1; i < count; i++) {
		const struct stream_module *module = module_of(stream, frames[i] = words[i]);

		if (!module)
			return process_stream_reject(stream, "a stack names an unknown module");
		hashes[i] = stack_hash_extend(hashes[i - 1], frames[i] & FRAME_ADDRESS_MASK, module->key_offset);
		if (count - i <= PREFETCHED_FRAMES)
			idmap_prefetch(stack_of_hash, hashes[i]);
	}

	/* A thread forgets what it has sent, so most of the stack, and often all of it, is known. */
	size_t known = count;
	uint32_t found;

	while ((found = idmap_get(stack_of_hash, hashes[known - 1])) == 0)
		if (--known == 0)
			return process_stream_reject(stream, "a stack extends an unknown one");
	return add_frames(stream, found - 1, frames + known, hashes + known, count - known);
}
