/* The catalog's modules, frames and stacks, found by the hashes and salts that every process computes alike. */
#pragma once
#include "common/trace/catalog.h"

struct stack_table {
	struct idmap stack_of_hash; /* to the stack plus 1 */
	struct idmap frame_of_key, module_of_salt;
	VEC(uint16_t) depths;
	/* Only in a rotating set, where a stack may also come from the file before. */
	VEC(uint64_t) frame_keys;
	struct idmap stack_of_node;
};

struct process_stream;

void stack_table_init(struct stack_table *table);
void stack_table_destroy(struct stack_table *table);

/* Takes in the words of a RECORD_STACK. False, with the cause in the stream, if they make no sense. */
bool stack_table_define(struct process_stream *stream, const volatile uint64_t *words, size_t count);

/* A frame of a RECORD_STACK, and the hash of the stack that ends in it. */
struct hashed_frame {
	uint64_t word, hash;
};

/* The same in two steps, between which the table's entries are fetched. `count` is not 0. */
bool stack_table_prepare(struct process_stream *stream, const volatile uint64_t *words, size_t count,
                         struct hashed_frame *frames);
bool stack_table_enter(struct process_stream *stream, const struct hashed_frame *frames, size_t count);

/* Whether stack_table_define() would change nothing. It only reads, so several threads may ask at once. */
bool stack_table_knows(const struct process_stream *stream, const volatile uint64_t *words, size_t count);

struct recording;
struct stream_module;

/* The catalog's frame for an address in a module. The symbol helper names a variable's too. */
uint32_t stack_table_frame(struct recording *recording, const struct stream_module *module, uint64_t address);

struct named_frame_record;

/* The record is followed by a NUL. False if it is malformed. */
bool stack_table_name_frame(struct recording *recording, const struct named_frame_record *record, size_t size);

/* These two give the id of a frame or a stack of the file before, which they enter in the catalog if need be. */
uint32_t stack_table_carry_frame(struct recording *recording, uint32_t earlier);
enum stack_id stack_table_carry_stack(struct recording *recording, enum stack_id earlier);

/*
 * For a hash that the table lacks. False unless the recording rotates, where a thread may be late to learn of that. If
 * the file before lacks it too, this gives the empty stack, and the hash stays unknown.
 */
bool stack_table_recover(struct recording *recording, uint64_t hash, enum stack_id *stack);
