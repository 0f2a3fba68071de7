#include "analyzer/read/run_catalog.h"

void run_catalog_begin_file(struct run_catalog *run, const struct catalog *file, const struct trace_part *part,
                            uint64_t start_ms)
{
	run->ids.from = file;
	run->ids.start_ms = start_ms;
	run->ids.first_mark = run->ids.to->marks.count;
	run->carried_processes = part->carried_processes;
	run->marks_taken = run->frames.count = run->stacks.count = run->processes.count = run->threads.count = 0;
	vec_push(&run->frames, 0);
	vec_push(&run->stacks, 0);
}

/* A module has the same id in all files of a run. */
static void update_modules(const struct translation *ids)
{
	vec_extend(&ids->to->modules, ids->from->modules.count);
	for (size_t id = 1; id < ids->from->modules.count; id++) {
		const struct module *module = &ids->from->modules.items[id];

		ids->to->modules.items[id] =
			(struct module){ import_name(ids, module->path), import_name(ids, module->build_id),
			                 MAX(module->detail, ids->to->modules.items[id].detail) };
	}
}

/* Symbols follow their frames later. */
static void update_frames(struct run_catalog *run)
{
	const struct catalog *from = run->ids.from;
	struct catalog *to = run->ids.to;

	for (size_t id = 1; id < from->frames.count; id++) {
		const struct frame *frame = &from->frames.items[id];

		if (id == run->frames.count)
			vec_push(&run->frames, idmap_number(&run->frame_of_place,
			                                    hash_word(hash_word(1, frame->module), frame->offset)));
		if (run->frames.items[id] == to->frames.count)
			vec_push(&to->frames, (struct frame){ .offset = frame->offset, .module = frame->module });
		if (to->frames.items[run->frames.items[id]].symbol_count == 0 &&
		    (frame->symbol_count || frame->into_function))
			catalog_import_symbols(to, run->frames.items[id], from, frame);
	}
}

static void update_stacks(struct run_catalog *run)
{
	struct catalog *to = run->ids.to;

	while (run->stacks.count < run->ids.from->stacks.count) {
		struct stack_node node = run->ids.from->stacks.items[run->stacks.count];

		node = (struct stack_node){ run->stacks.items[node.parent], run->frames.items[node.frame] };
		if (vec_push(&run->stacks, idmap_number(&run->stack_of_node,
		                                        (uint64_t)node.parent << 32 | node.frame)) == to->stacks.count)
			vec_push(&to->stacks, node);
	}
}

static void update_processes(struct run_catalog *run)
{
	const struct translation *ids = &run->ids;

	for (size_t id = 0; id < ids->from->processes.count; id++) {
		struct process process = ids->from->processes.items[id];

		if (id == run->processes.count) {
			if (id >= run->carried_processes || !idmap_get(&run->process_of_pid, process.pid)) {
				vec_push(&ids->to->processes,
				         (struct process){ .started_ms = ids->start_ms + process.started_ms });
				idmap_put(&run->process_of_pid, process.pid, ids->to->processes.count);
			}
			vec_push(&run->processes, idmap_get(&run->process_of_pid, process.pid) - 1);
		}
		struct process *joined = &ids->to->processes.items[run->processes.items[id]];

		process.command = import_name(ids, process.command);
		process.allocator = import_name(ids, process.allocator);
		process.started_ms = joined->started_ms;
		process.ended_ms += process.ending == ENDED_UNKNOWN ? 0 : ids->start_ms;
		process.peak_rss_bytes = MAX(process.peak_rss_bytes, joined->peak_rss_bytes);
		*joined = process;
	}
}

static void update_threads(struct run_catalog *run)
{
	const struct translation *ids = &run->ids;

	for (size_t id = 0; id < ids->from->threads.count; id++) {
		struct thread thread = ids->from->threads.items[id];
		bool may_be_known = thread.process < run->carried_processes;

		thread.process = run->processes.items[thread.process];
		uint64_t key = (uint64_t)thread.process << 32 | thread.tid;

		if (id == run->threads.count) {
			if (!may_be_known || !idmap_get(&run->thread_of_tid, key)) {
				vec_push(&ids->to->threads, (struct thread){ thread.process, thread.tid, 0 });
				idmap_put(&run->thread_of_tid, key, ids->to->threads.count);
			}
			vec_push(&run->threads, idmap_get(&run->thread_of_tid, key) - 1);
		}
		if (thread.name)
			ids->to->threads.items[run->threads.items[id]].name = import_name(ids, thread.name);
	}
}

void run_catalog_update(struct run_catalog *run)
{
	struct translation *ids = &run->ids;

	update_modules(ids);
	update_frames(run);
	update_stacks(run);
	update_processes(run);
	update_threads(run);
	vec_reserve(&run->processes, 1);
	vec_reserve(&run->threads, 1);
	ids->frames = run->frames.items;
	ids->stacks = run->stacks.items;
	ids->processes = run->processes.items;
	ids->threads = run->threads.items;
	for (; run->marks_taken < ids->from->marks.count; run->marks_taken++) {
		struct mark mark = ids->from->marks.items[run->marks_taken];

		vec_push(&ids->to->marks,
		         (struct mark){ import_name(ids, mark.name), translate_process(ids, mark.process),
		                        ids->start_ms + mark.time_ms });
	}
}

static uint64_t resident_bytes(const struct resident_snapshot *snapshot)
{
	uint64_t sum = 0;

	for (int part = 0; part < PART_COUNT; part++)
		sum += snapshot->part_bytes[part];
	return sum;
}

/* Of each process, the latest and the largest stay. */
static void merge_snapshots(struct catalog *catalog)
{
	AUTO_IDMAP places = { 0 };
	size_t kept = 0;

	vec_for(snapshot, &catalog->snapshots) {
		size_t place = idmap_number(&places, (uint64_t)snapshot->process * MOMENT_COUNT + snapshot->moment) - 1;
		struct resident_snapshot *earlier = &catalog->snapshots.items[place];

		if (place == kept) {
			catalog->snapshots.items[kept++] = *snapshot;
		} else if (snapshot->moment == MOMENT_PEAK && resident_bytes(snapshot) < resident_bytes(earlier)) {
			resident_snapshot_destroy(snapshot);
		} else {
			resident_snapshot_destroy(earlier);
			*earlier = *snapshot;
		}
	}
	catalog->snapshots.count = kept;
}

static bool adds_up(enum observation_kind kind)
{
	return kind == OBSERVED_CPU_TIME || kind == OBSERVED_REGROWTH || kind == OBSERVED_TWIN ||
	       kind == OBSERVED_PEAK_PSS;
}

/* What a file says of a process's state replaces what earlier ones said. */
static void drop_outdated_observations(const struct translation *ids)
{
	AUTO_IDMAP renewed = { 0 };
	size_t kept = 0;

	vec_for(seen, &ids->from->observations)
		if (!adds_up(seen->kind))
			idmap_put(&renewed,
			          (uint64_t)translate_process(ids, seen->process) * OBSERVATION_KIND_COUNT + seen->kind,
			          1);
	vec_for(seen, &ids->to->observations)
		if (!idmap_get(&renewed, (uint64_t)seen->process * OBSERVATION_KIND_COUNT + seen->kind))
			ids->to->observations.items[kept++] = *seen;
	ids->to->observations.count = kept;
}

/* Every file repeats the settings of the processes that it carries. */
static void add_tunables(const struct run_catalog *run, const struct translation *ids)
{
	AUTO_IDMAP known = { 0 };

	vec_for(setting, &ids->to->tunables)
		idmap_put(&known, (uint64_t)setting->process << 32 | setting->name,
		          setting - ids->to->tunables.items + 1);
	vec_for(original, &ids->from->tunables) {
		struct tunable_setting setting = *original;

		setting.process = setting.process == NO_PROCESS ? NO_PROCESS : run->processes.items[setting.process];
		setting.name = import_name(ids, setting.name);
		setting.source = import_name(ids, setting.source);
		setting.warning = import_name(ids, setting.warning);
		*vec_item_for(&ids->to->tunables, &known, (uint64_t)setting.process << 32 | setting.name, setting) =
			setting;
	}
}

static void drop_repeated_suppressions(struct catalog *catalog)
{
	AUTO_IDMAP seen = { 0 };
	size_t kept = 0;

	vec_for(text, &catalog->suppressions)
		if (idmap_number(&seen, *text) > kept)
			catalog->suppressions.items[kept++] = *text;
	catalog->suppressions.count = kept;
}

void run_catalog_add_remarks(const struct run_catalog *run, struct catalog *to)
{
	struct translation ids = run->ids;

	ids.to = to;
	drop_outdated_observations(&ids);
	import_remarks(&ids);
	add_tunables(run, &ids);
	merge_snapshots(to);
	drop_repeated_suppressions(to);
}

void run_catalog_destroy(struct run_catalog *run)
{
	vec_free(&run->frames);
	vec_free(&run->stacks);
	vec_free(&run->processes);
	vec_free(&run->threads);
	idmap_destroy(&run->frame_of_place);
	idmap_destroy(&run->stack_of_node);
	idmap_destroy(&run->process_of_pid);
	idmap_destroy(&run->thread_of_tid);
}
