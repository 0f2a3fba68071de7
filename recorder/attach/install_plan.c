#include "recorder/attach/install_plan.h"

#include <string.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "common/base/sorted.h"
#include "common/protocol/affix.h"
#include "recorder/attach/arch/cpu.h"
#include "recorder/log.h"

enum { MAX_VARIABLES = 1 << 16, MAX_VARIABLE_BYTES = 2048 };

/* The kernel fills a free area from its top, so the program is unlikely to take an address this far below. */
#define DISTANCE_FROM_TOP (UINT64_C(256) << 20)

struct definition {
	const struct image *module;
	struct address_range code;
};

static uint64_t page_of(uint64_t address)
{
	return address & -(uint64_t)getpagesize();
}

static struct definition definition_in(const struct image *module, const char *name)
{
	Elf64_Sym symbol = image_symbol(module, name);

	/* The code at an indirect function's address only picks the real one, so there is nothing to patch. */
	uint64_t size = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC ? symbol.st_size : 0;

	return (struct definition){ symbol.st_value ? module : NULL, { symbol.st_value, symbol.st_value + size } };
}

/* What a preloaded shim would pass the call on to. So the executable's own functions stay as they are. */
static struct definition first_definition(const struct target_map *map, const char *name)
{
	struct definition found = { 0 };

	for (size_t i = 1; i < map->modules.count && !found.module; i++)
		found = definition_in(&map->modules.items[i], name);
	return found;
}

static struct definition find_function(const struct target_map *map, const struct image *allocator, const char *name,
                                       enum hook_class class)
{
	struct definition found = { 0 };

	if (class == HOOK_ALLOCATOR && allocator != target_map_libc(map))
		return definition_in(allocator, name);
	if (class == HOOK_PROCESS)
		found = definition_in(target_map_libc(map), name);
	return !found.module && (class == HOOK_PROCESS || class == HOOK_MEMORY) ? first_definition(map, name) : found;
}

/* The part of `within` from which all of a module's code can be reached. */
static struct address_range reach_of(const struct image *module, struct address_range within)
{
	return (struct address_range){ MAX(within.start,
		                           page_of(MAX(module->code.end, 2 * ENTRY_PATCH_REACH) - ENTRY_PATCH_REACH)),
		                       MIN(within.end, page_of(module->code.start + ENTRY_PATCH_REACH)) };
}

static const struct image *allocator_of(const struct target_map *map)
{
	return first_definition(map, "malloc").module ?: target_map_libc(map);
}

/* In the largest free area within reach. The one into which the main stack grows comes last, and only its bottom. */
static uint64_t choose_within(const struct target_map *map, struct address_range reach, uint64_t size)
{
	uint64_t best = 0, best_room = 0;

	vec_for(area, &map->free_areas) {
		uint64_t start = MAX(area->range.start, reach.start), end = MIN(area->range.end, reach.end);

		if (start + size > end || (area->is_below_main_stack && start != area->range.start))
			continue;

		uint64_t room = area->is_below_main_stack ? 1 : MIN(end - start, DISTANCE_FROM_TOP);

		if (room > best_room) {
			best_room = room;
			best = area->is_below_main_stack ? start : end - room;
		}
	}
	return best;
}

/* Within reach of libc and the allocator, and of as many other modules as that leaves room for. */
static uint64_t choose_address(const struct target_map *map, uint64_t size)
{
	struct address_range reach =
		reach_of(allocator_of(map), reach_of(target_map_libc(map), (struct address_range){ 0, UINT64_MAX }));

	for (size_t i = 1; i < map->modules.count; i++)
		if (choose_within(map, reach_of(&map->modules.items[i], reach), size))
			reach = reach_of(&map->modules.items[i], reach);
	return choose_within(map, reach, size);
}

/* A function may have several names, and so several hooks. The first of them gets its calls. */
static bool patch_function(struct install_plan *plan, struct hook_dispatch *dispatch, struct definition function)
{
	const struct shim_file *shim = plan->shim;

	for (const struct hook_dispatch *other = shim->dispatches; other < shim->dispatches + shim->dispatch_count;
	     other++)
		if (other->entry == function.code.start)
			dispatch->original = other->original;
	if (!dispatch->original &&
	    address_range_holds(reach_of(function.module, (struct address_range){ 0, UINT64_MAX }), plan->shim_at))
		dispatch->original = entry_patch_add(&plan->patches, function.module, function.code,
		                                     dispatch->argument_count, (uintptr_t)dispatch->enter);
	dispatch->entry = dispatch->original ? function.code.start : 0;
	dispatch->code_start = function.module->code.start;
	dispatch->code_size = function.module->code.end - function.module->code.start;
	return dispatch->original;
}

/* Another allocator's operator new throws through the shim's frames. */
static bool is_indispensable(const char *name, bool has_other_allocator)
{
	return strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0 ||
	       (has_other_allocator && (strcmp(name, "_dl_find_object") == 0 || strcmp(name, "dl_iterate_phdr") == 0));
}

static bool patch_class(struct install_plan *plan, const struct target_map *map, enum hook_class class,
                        struct xt_error *err)
{
	const struct shim_file *shim = plan->shim;
	const struct image *allocator = allocator_of(map);
	char *unpatched = shim->setup->unpatched;

	for (struct hook_dispatch *dispatch = shim->dispatches; dispatch < shim->dispatches + shim->dispatch_count;
	     dispatch++) {
		if (dispatch->class != class)
			continue;

		const char *name = (const char *)shim->bytes + ((uintptr_t)dispatch->name - plan->shim_at);
		struct definition function = find_function(map, allocator, name, class);
		size_t length = strlen(unpatched);

		if (!function.module || patch_function(plan, dispatch, function))
			continue;
		log_debug("%s cannot be patched", name);
		if (is_indispensable(name, allocator != target_map_libc(map)))
			return failure(
				err,
				"the code of its %s cannot be patched safely, or holds a debugger's or a probe's "
				"breakpoint; start it under xtrack instead",
				name);
		if (class != HOOK_PROCESS)
			snprintf(unpatched + length, sizeof(shim->setup->unpatched) - length, "%s%s",
			         length ? ", " : "", name);
	}
	return true;
}

static bool copy_page(struct install_plan *plan, const struct target *target, uint64_t page, struct xt_error *err)
{
	buffer *copies = &plan->copies;

	/* A copy of a probe's breakpoint would outlast the probe, and kill the process. */
	if (target_has_changed_page(target, page))
		return failure(err, "a debugger, a probe or the program has changed the code of its allocator or C "
		                    "library; remove the probe, or start it under xtrack");
	vec_extend(copies, copies->count + getpagesize());
	return target_read(target, page, copies->items + copies->count - getpagesize(), getpagesize()) ||
	       failure(err, "cannot read its code: %m");
}

/* Edits on the same or neighbouring pages share one move. A short jump thus comes at once with what it leads to. */
static bool make_copies(struct install_plan *plan, const struct target *target, struct xt_error *err)
{
	struct attach_setup *setup = plan->shim->setup;
	struct code_move *move = NULL;

	vec_sort(&plan->patches.edits, by_leading_number);
	vec_for(edit, &plan->patches.edits) {
		if (!move || page_of(edit->address) > move->address + move->size) {
			if (setup->move_count == MAX_CODE_MOVES)
				return failure(err, "its allocator's functions lie in too many places");
			move = &setup->moves[setup->move_count++];
			*move = (struct code_move){ .address = page_of(edit->address), .copy = plan->copies.count };
		}
		for (; move->address + move->size < edit->address + edit->size; move->size += getpagesize())
			if (!copy_page(plan, target, move->address + move->size, err))
				return false;
		for (uint32_t i = 0, at = edit->address - move->address; i < edit->size; i++, at++) {
			uint8_t *byte = &plan->copies.items[move->copy + at];

			if (*byte != edit->bytes[i]) {
				move->changed_at = at;
				move->changed_to = *byte = edit->bytes[i];
			}
		}
	}
	plan->start = plan->patches.trampolines_at - plan->copies.count;
	for (uint32_t i = 0; i < setup->move_count; i++)
		setup->moves[i].copy += plan->start;
	return true;
}

/* Read from outside, where a concurrent setenv can give a wrong answer but no crash. */
static void copy_environment(const struct target_map *map, struct attach_setup *setup)
{
	uint64_t list = 0, address;
	size_t length = 0;

	target_read(map->target, target_map_variable(map, "__environ"), &list, sizeof(list));
	for (size_t i = 0; i < MAX_VARIABLES; i++) {
		char text[MAX_VARIABLE_BYTES] = "";

		if (!target_read(map->target, list + i * sizeof(address), &address, sizeof(address)) || !address)
			break;
		/* The read may be cut short by the end of the stack. */
		target_read(map->target, address, text, sizeof(text) - 1);
		if ((starts_with(text, "GLIBC_TUNABLES=") || starts_with(text, "MALLOC_")) &&
		    length + strlen(text) + 1 < sizeof(setup->environment))
			length = stpcpy(setup->environment + length, text) + 1 - setup->environment;
	}
}

static void fill_setup(const struct install_plan *plan, const struct target_map *map)
{
	struct attach_setup *setup = plan->shim->setup;
	uint64_t locked_bytes;

	setup->entry = plan->entry;
	setup->start = plan->start;
	setup->trampolines = plan->patches.trampolines_at;
	setup->end = plan->end;
	setup->setup_pointer = map->libc.setup_pointer;
	setup->tid_offset = libc_code_tid_offset(target_map_libc(map));
	setup->has_locked_memory = !procfs_status_number(map->target->pid, "VmLck", &locked_bytes) || locked_bytes;
	copy_environment(map, setup);
}

bool install_plan_make(struct install_plan *plan, const struct target_map *map, struct shim_file *shim,
                       struct xt_error *err)
{
	/* A function's two edits lie on two pages at most. */
	uint64_t most_copied_bytes = 2 * shim->dispatch_count * getpagesize();
	uint64_t trampoline_bytes = page_of(shim->dispatch_count * MAX_TRAMPOLINE_BYTES) + getpagesize();
	uint64_t address = choose_address(map, most_copied_bytes + trampoline_bytes + shim->size + REMOTE_STACK_BYTES);
	uint64_t shim_at = address + most_copied_bytes + trampoline_bytes;

	*plan = (struct install_plan){ .shim = shim,
		                       .shim_at = shim_at,
		                       .code_end = shim_at + shim->code_bytes,
		                       .end = shim_at + shim->size,
		                       .entry = shim_at + shim->entry,
		                       .patches.trampolines_at = shim_at - trampoline_bytes };
	if (!address)
		return failure(err, "it has no free addresses near its libraries; start it under xtrack instead");
	if (!shim_file_relocate(shim, shim_at, map, err) || !patch_class(plan, map, HOOK_MEMORY, err) ||
	    !patch_class(plan, map, HOOK_ALLOCATOR, err) || !patch_class(plan, map, HOOK_PROCESS, err) ||
	    !make_copies(plan, map->target, err))
		return false;
	fill_setup(plan, map);
	return true;
}

void install_plan_free(struct install_plan *plan)
{
	vec_free(&plan->patches.trampolines);
	vec_free(&plan->patches.edits);
	vec_free(&plan->copies);
}

bool install_plan_write(const struct install_plan *plan, const struct target *target, pid_t stopped_tid)
{
	const struct entry_patches *patches = &plan->patches;

	return target_write_code(target, stopped_tid, plan->start, plan->copies.items, plan->copies.count) &&
	       target_write_code(target, stopped_tid, patches->trampolines_at, patches->trampolines.items,
	                         patches->trampolines.count) &&
	       target_write_code(target, stopped_tid, plan->shim_at, plan->shim->bytes, plan->shim->filled_bytes);
}
