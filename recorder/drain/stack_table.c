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
	idmap_destroy(&table->stack_of_node);
	vec_free(&table->depths);
	vec_free(&table->frame_keys);
}

static uint32_t add_frame(struct recording *recording, uint64_t key, struct frame frame)
{
	struct catalog *catalog = &recording->catalog;
	const struct earlier_file *earlier = &recording->earlier;
	uint32_t id = catalog->frames.count, earlier_id = idmap_get(&earlier->stacks.frame_of_key, key);

	vec_push(&catalog->frames, (struct frame){ .offset = frame.offset, .module = frame.module });
	idmap_put(&recording->stacks.frame_of_key, key, id);
	if (recording->part.run) {
		vec_extend(&recording->stacks.frame_keys, (size_t)id + 1);
		recording->stacks.frame_keys.items[id] = key;
	}
	if (earlier_id)
		catalog_import_symbols(catalog, id, &earlier->catalog, &earlier->catalog.frames.items[earlier_id]);
	return id;
}

uint32_t stack_table_frame(struct recording *recording, const struct stream_module *module, uint64_t address)
{
	uint64_t key = address + module->key_offset;

	return idmap_get(&recording->stacks.frame_of_key, key)
	               ?: add_frame(recording, key,
	                            (struct frame){ .offset = address - module->bias, .module = module->module });
}

static enum stack_id add_node(struct recording *recording, struct stack_node node)
{
	struct stack_table *table = &recording->stacks;
	struct catalog *catalog = &recording->catalog;
	enum stack_id id = recording->part.run
	                           ? idmap_number(&table->stack_of_node, (uint64_t)node.parent << 32 | node.frame)
	                           : catalog->stacks.count;

	if (id == catalog->stacks.count) {
		vec_push(&table->depths, table->depths.items[node.parent] + 1);
		vec_push(&catalog->stacks, node);
	}
	return id;
}

uint32_t stack_table_carry_frame(struct recording *recording, uint32_t earlier)
{
	uint64_t key = recording->earlier.stacks.frame_keys.items[earlier];

	return idmap_get(&recording->stacks.frame_of_key, key)
	               ?: add_frame(recording, key, recording->earlier.catalog.frames.items[earlier]);
}

enum stack_id stack_table_carry_stack(struct recording *recording, enum stack_id earlier)
{
	uint32_t *carried = &recording->earlier.carried_stacks[earlier];
	struct stack_node node = recording->earlier.catalog.stacks.items[earlier];

	if (earlier != 0 && *carried == 0) {
		node.parent = stack_table_carry_stack(recording, node.parent);
		node.frame = stack_table_carry_frame(recording, node.frame);
		*carried = add_node(recording, node);
	}
	return *carried;
}

bool stack_table_recover(struct recording *recording, uint64_t hash, enum stack_id *stack)
{
	uint32_t found = idmap_get(&recording->earlier.stacks.stack_of_hash, hash);

	if (recording->part.index == 0)
		return false;
	if (!found)
		recording_note(
			recording, NOTE_WARNING,
			"A thread stood still in xtrack's library for a whole file, so a stack lacks its callers.");
	*stack = found ? stack_table_carry_stack(recording, found - 1) : 0;
	if (found)
		idmap_put(&recording->stacks.stack_of_hash, hash, *stack + 1);
	return true;
}

/* Code that is known by a key has no module in the catalog, and the key as its offset. */
static const struct stream_module named_frames = { .announced = true };

static uint32_t named_frame(struct recording *recording, uint64_t key, const char *function, const char *file,
                            uint32_t line)
{
	struct catalog *catalog = &recording->catalog;
	size_t known_frames = catalog->frames.count;
	uint32_t frame = stack_table_frame(recording, &named_frames, key);

	if (frame >= known_frames && catalog->frames.items[frame].symbol_count == 0) {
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

	if (module == &stream->no_module && frame >= known_frames &&
	    stream->recording->catalog.frames.items[frame].symbol_count == 0)
		generated_code_add(stream, address, frame);
	return frame;
}

static bool add_frames(struct process_stream *stream, enum stack_id stack, const struct hashed_frame *frames,
                       size_t count)
{
	struct stack_table *table = &stream->recording->stacks;
	struct catalog *catalog = &stream->recording->catalog;

	for (size_t i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): stack_table_prepare() has filled them all in */
		const struct stream_module *module = module_of(stream, frames[i].word);

		if (table->depths.items[stack] > LIMIT_STACK_FRAMES || catalog->stacks.count >= LIMIT_TABLE_ENTRIES)
			return process_stream_reject(stream, "its stacks are too deep or too many");
		/* A hook such as system() is on the stack of what the real function allocates. */
		if (!module->is_shim)
			stack = add_node(stream->recording,
			                 (struct stack_node){ stack, frame_of(stream, module,
			                                                      frames[i].word & FRAME_ADDRESS_MASK) });
		idmap_put(&table->stack_of_hash, frames[i].hash, stack + 1);
	}
	return true;
}

bool stack_table_prepare(struct process_stream *stream, const volatile uint64_t *words, size_t count,
                         struct hashed_frame *frames)
{
	const struct idmap *stack_of_hash = &stream->recording->stacks.stack_of_hash;
	uint64_t hash = frames[0].hash = words[0];

	for (size_t i = 1; i < count; i++) {
		uint64_t word = words[i];
		const struct stream_module *module = module_of(stream, word);

		if (!module)
			return process_stream_reject(stream, "a stack names an unknown module");
		hash = stack_hash_extend(hash, word & FRAME_ADDRESS_MASK, module->key_offset);
		frames[i] = (struct hashed_frame){ word, hash };
	}
	for (size_t i = count - MIN(count, PREFETCHED_FRAMES); i < count; i++)
		idmap_prefetch(stack_of_hash, frames[i].hash);
	return true;
}

bool stack_table_enter(struct process_stream *stream, const struct hashed_frame *frames, size_t count)
{
	const struct idmap *stack_of_hash = &stream->recording->stacks.stack_of_hash;
	size_t known = count;
	uint32_t found;

	/* A thread forgets what it has sent, so most of the stack, and often all of it, is known. */
	while ((found = idmap_get(stack_of_hash, frames[known - 1].hash)) == 0 && known > 1)
		if (--known >= PREFETCHED_FRAMES)
			idmap_prefetch(stack_of_hash, frames[known - PREFETCHED_FRAMES].hash);

	enum stack_id outer = found - 1;

	if (!found && !stack_table_recover(stream->recording, frames[0].hash, &outer))
		return process_stream_reject(stream, "a stack extends an unknown one");
	/* Without its callers, it would pass for the whole stack when the thread sends that. */
	if (!found && !idmap_get(stack_of_hash, frames[0].hash))
		return true;
	return add_frames(stream, outer, frames + known, count - known);
}

bool stack_table_define(struct process_stream *stream, const volatile uint64_t *words, size_t count)
{
	struct hashed_frame frames[LIMIT_STACK_FRAMES + 2];

	if (count == 0 || count > LENGTH(frames))
		return process_stream_reject(stream, "a stack is malformed");
	return stack_table_prepare(stream, words, count, frames) && stack_table_enter(stream, frames, count);
}

bool stack_table_knows(const struct process_stream *stream, const volatile uint64_t *words, size_t count)
{
	uint64_t hash = count > 0 ? words[0] : 0;

	for (size_t i = 1; i < count; i++) {
		uint64_t frame = words[i];
		const struct stream_module *module = module_of(stream, frame);

		if (!module)
			return false;
		hash = stack_hash_extend(hash, frame & FRAME_ADDRESS_MASK, module->key_offset);
	}
	return idmap_get(&stream->recording->stacks.stack_of_hash, hash) != 0;
}
