#include "recorder/attach/allocator_patch.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "recorder/attach/arch/entry_patch.h"
#include "recorder/attach/pause.h"
#include "recorder/processes.h"

enum { PAUSE_TRIES = 20 };

struct plan {
	struct target target;
	uint64_t area_at;
	struct patch_area area;
	struct entry_patches patches;
};

/* For a function that the shim calls; 0 if the module has none, or it is out of reach. */
static uint64_t pointer_to(struct plan *plan, uint64_t bias, uint64_t function)
{
	return function ? entry_patch_add_pointer_to(&plan->patches, bias + function) : 0;
}

/* Only an allocator that calls no unknown code lets a compiler rely on the registers that it leaves alone. */
static bool add_patches(struct plan *plan, const struct linked_allocator *allocator, const struct image *module,
                        const struct patch_area_record *offer, struct xt_error *err)
{
	bool preserves = allocator->family == FAMILY_OWN;
	uint64_t entry = preserves ? offer->preserving_entry : offer->entry, bias = module->elf.bias;

	if (!entry)
		return failure(err, "this CPU lacks XSAVE");
	if (allocator->entries.count > MAX_PATCHED_FUNCTIONS)
		return failure(err, "it has too many entry points");
	for (size_t i = 0; i < allocator->entries.count; i++) {
		const struct entry_point *point = &allocator->entries.items[i];
		uint64_t function =
			plan->area_at + offsetof(struct patch_area, functions) + i * sizeof(*plan->area.functions);
		uint64_t destination = entry_patch_add_far_jump(&plan->patches, entry, function, preserves);
		uint64_t original =
			entry_patch_add(&plan->patches, module,
		                        (struct address_range){ bias + point->code.start, bias + point->code.end },
		                        point->argument_count, destination);

		if (!original)
			return failure(err, "the code of %s cannot be patched safely", point->name);
		plan->area.functions[i] =
			(struct patched_function){ original, pointer_to(plan, bias, point->usable_size),
			                           (void *)plan->area_at, point->shape };
	}
	return sizeof(plan->area) + plan->patches.trampolines.count <= PATCH_AREA_BYTES ||
	       failure(err, "it has too many entry points");
}

static bool make_plan(struct plan *plan, const struct linked_allocator *allocator, uint64_t bias,
                      const struct patch_area_record *offer, struct xt_error *err)
{
	struct image module;

	if (!image_read(&module, &plan->target, bias + allocator->header) || module.elf.bias != bias)
		return failure(err, "its code in memory differs from its file");
	plan->area.code_start = module.code.start;
	plan->area.code_size = module.code.end - module.code.start;
	plan->patches.trampolines_at = plan->area_at + sizeof(plan->area);
	if (allocator->list_survivors) {
		plan->area.list_survivors = pointer_to(plan, bias, allocator->list_survivors);
		plan->area.get_callback = pointer_to(plan, bias, allocator->get_callback);
		plan->area.set_callback = pointer_to(plan, bias, allocator->set_callback);
		if (!plan->area.list_survivors || !plan->area.get_callback || !plan->area.set_callback)
			return failure(err, "the collector's functions are out of reach");
	}
	return add_patches(plan, allocator, &module, offer, err);
}

/* What a short jump leads to comes before it. So the code is whole after every edit, should the recorder die. */
static bool write_plan(const struct plan *plan, pid_t stopped_tid)
{
	const struct target *target = &plan->target;
	const struct entry_patches *patches = &plan->patches;

	if (!target_write_code(target, stopped_tid, plan->area_at, &plan->area, sizeof(plan->area)) ||
	    !target_write_code(target, stopped_tid, patches->trampolines_at, patches->trampolines.items,
	                       patches->trampolines.count))
		return false;
	vec_for(edit, &patches->edits)
		if (!target_write_code(target, stopped_tid, edit->address, edit->bytes, edit->size))
			return false;
	return target_write_code(target, stopped_tid, plan->area_at + offsetof(struct patch_area, is_patched),
	                         &(uint64_t){ 1 }, sizeof(uint64_t));
}

static bool write_during_pause(struct pause *pause, still_threads *threads, struct xt_error *err)
{
	return write_plan(pause->context, threads->count > 0 ? threads->items[0].tid : 0) ||
	       failure(err, "its code cannot be written (%m)");
}

/* The kernel does not write an instruction's bytes at once, so no thread may run meanwhile. */
static bool apply_plan(struct plan *plan, bool is_waiting, struct xt_error *err)
{
	AUTO_FREE restarted_waits waits = { 0 };
	struct pause pause = { plan->target.pid, &waits, false, write_during_pause, .context = plan };
	uint64_t threads = 0;

	if (is_waiting && procfs_status_number(plan->target.pid, "Threads", &threads) && threads == 1 &&
	    write_plan(plan, 0))
		return true;
	for (int tries = 1; !pause_process(&pause, err); tries++)
		if (!pause.should_retry || tries == PAUSE_TRIES)
			return false;
	return true;
}

bool allocator_patch(pid_t pid, const struct linked_allocator *allocator, uint64_t bias,
                     const struct patch_area_record *offer, struct xt_error *err)
{
	AUTO_CLOSE int memory = procfs_open(pid, "mem", O_RDWR);
	struct plan plan = { .target = { .pid = pid, .memory = memory }, .area_at = offer->area };

	if (memory < 0)
		return failure(err, "xtrack may not write to its memory (%m)");
	/* The descriptor stays with the program that was there when it was opened, and this shows which that was. */
	if (!process_maps_rings(pid))
		return failure(err, "it has started another program");
	if (!offer->area)
		return failure(err, "no memory for code could be mapped near it");
	bool is_patched = make_plan(&plan, allocator, bias, offer, err) && apply_plan(&plan, offer->is_waiting, err);

	vec_free(&plan.patches.trampolines);
	vec_free(&plan.patches.edits);
	return is_patched;
}
