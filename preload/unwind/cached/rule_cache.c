#include "preload/unwind/cached/rule_cache.h"

#include <dwarf.h>

#include "preload/modules.h"
#include "preload/system.h"
#include "preload/unwind/cached/cfi.h"
#include "preload/unwind/cached/observed_rule.h"

enum { FIRST_ENTRIES = 2048, GROWTH_FACTOR = 8, MAX_ENTRIES = 1 << 20, WORD = sizeof(uint64_t) };

static struct rule_entry first_entries[FIRST_ENTRIES];
static struct rule_table tables[4] = { { first_entries, FIRST_ENTRIES - 1, 0 } };
struct rule_table *_Atomic rule_table = tables;

/* If the expression is FP plus a constant, dereferenced or not as asked, gives the constant. */
static bool is_fp_expression(const struct cfi_row *row, struct cfi_rule rule, bool dereferenced, int32_t *offset)
{
	const uint8_t *next = row->expressions + rule.value;
	uint64_t size = cfi_read_unsigned(&next);
	const uint8_t *end = next + size;

	if (size < 2 || *next++ != DW_OP_breg0 + DWARF_FRAME_POINTER)
		return false;
	*offset = (int32_t)cfi_read_signed(&next);
	return dereferenced ? next + 1 == end && *next == DW_OP_deref : next == end;
}

static enum rule_kind simplify(const struct cfi_row *row, union frame_rule *rule)
{
	struct cfi_rule cfa = row->rules.cfa, fp = row->rules.registers[DWARF_FRAME_POINTER];
	struct cfi_rule return_address = row->rules.registers[row->return_column];
	int64_t gap = -(int64_t)return_address.value - WORD;
	int32_t cfa_offset, fp_offset;

	/* A function that makes a call and has not saved its return address will not return. */
	if (return_address.kind == CFI_UNDEFINED || return_address.kind == CFI_SAME)
		return RULE_OUTERMOST;
	if (row->is_signal_frame || return_address.kind != CFI_AT_OFFSET ||
	    row->rules.registers[DWARF_STACK_POINTER].kind != CFI_SAME)
		return RULE_COMPLEX;
	if (cfa.kind == CFI_IS_EXPRESSION && is_fp_expression(row, cfa, true, &cfa_offset) &&
	    fp.kind == CFI_AT_EXPRESSION && is_fp_expression(row, fp, false, &fp_offset) && fp_offset == 0)
		return rule_set_offsets(rule, cfa_offset, gap) ? RULE_REALIGNED : RULE_COMPLEX;
	if (cfa.kind != CFI_IN_REGISTER || (cfa.base != DWARF_STACK_POINTER && cfa.base != DWARF_FRAME_POINTER) ||
	    !rule_set_offsets(rule, cfa.value, gap) ||
	    (fp.kind != CFI_SAME && !(fp.kind == CFI_AT_OFFSET && rule_set_fp_offset(rule, fp.value + gap))))
		return RULE_COMPLEX;
	return cfa.base == DWARF_STACK_POINTER ? RULE_FROM_SP : RULE_FROM_FP;
}

NOINLINE static union frame_rule learn(uint64_t ip)
{
	union frame_rule rule = { .module = modules_id_at(ip - 1) };
	struct cfi_row row;

	if (shim.welcome.unwinder == UNWINDER_LIBUNWIND && observed_rule_find(ip, &rule))
		return rule;

	enum cfi_result result = cfi_find_row(ip - 1, &row);

	if (result == CFI_MISSING)
		return rule_guessed(rule.module, 0);
	rule.kind = result == CFI_NO_CALLER ? RULE_OUTERMOST : simplify(&row, &rule);
	return rule;
}

/* Gives the address's entry, or the empty one where it would go. A table is never more than half full. */
static struct rule_entry *entry_for(struct rule_table *table, uint64_t ip)
{
	for (size_t slot = rule_cache_home(table, ip);; slot = (slot + 1) & table->mask) {
		uint64_t held = atomic_load_explicit(&table->entries[slot].ip, memory_order_relaxed);

		if (held == ip || held == 0)
			return &table->entries[slot];
	}
}

static void insert(struct rule_table *table, uint64_t ip, uint64_t rule)
{
	struct rule_entry *entry = entry_for(table, ip);
	uint64_t held = 0;

	if (table->count <= table->mask / 2 && atomic_compare_exchange_strong(&entry->ip, &held, ip))
		table->count++;
	if (entry->ip == ip)
		atomic_store_explicit(&entry->rule, rule, memory_order_release);
}

/* The old table stays, since other threads may be reading it. */
static void grow(struct rule_table *old)
{
	uint64_t signals = system_lock(&wiped_on_fork.lock), size = (old->mask + 1) * GROWTH_FACTOR;
	struct rule_table *table = old + 1;

	if (rule_table == old && (table->entries = system_allocate(size * sizeof(*table->entries)))) {
		table->mask = size - 1;
		table->count = 0;
		for (struct rule_entry *entry = old->entries; entry <= old->entries + old->mask; entry++)
			if (entry->rule != 0)
				insert(table, entry->ip, entry->rule);
		rule_table = table;
	}
	system_unlock(&wiped_on_fork.lock, signals);
}

union frame_rule rule_cache_find(uint64_t ip)
{
	struct rule_table *table = rule_table;
	struct rule_entry *entry = entry_for(table, ip);
	union frame_rule rule = { .word = atomic_load_explicit(&entry->rule, memory_order_acquire) };

	if (rule.word != 0 && entry->ip == ip)
		return rule;
	rule = learn(ip);
	/* Generated code comes and goes without notice. */
	if (rule.module != 0)
		insert(table, ip, rule.word);
	/* Kept sparse, nearly every address is found at the first probe. */
	if (table->count > table->mask / 4 && table->mask + 1 < MAX_ENTRIES)
		grow(table);
	return rule;
}

void rule_cache_forget_module(shim_module_id module)
{
	uint64_t signals = system_lock(&wiped_on_fork.lock);
	struct rule_table *table = rule_table;

	for (struct rule_entry *entry = table->entries; entry <= table->entries + table->mask; entry++)
		if (entry->rule != 0 && (union frame_rule){ .word = entry->rule }.module == module)
			entry->rule = 0;
	system_unlock(&wiped_on_fork.lock, signals);
}
