#include "analyzer/read/translation.h"

#include <string.h>

static void import_snapshot(const struct translation *ids, const struct resident_snapshot *from)
{
	struct resident_snapshot snapshot = {
		.process = translate_process(ids, from->process),
		.moment = from->moment,
		.time_ms = ids->start_ms + from->time_ms,
	};

	memcpy(snapshot.part_bytes, from->part_bytes, sizeof(snapshot.part_bytes));
	vec_for(fact, &from->facts)
		vec_push(&snapshot.facts, *fact);
	vec_for(pinning, &from->pinning)
		vec_push(&snapshot.pinning,
		         (struct pinning_stack){ ids->stacks[pinning->stack], pinning->pinned_bytes });
	vec_for(library, &from->libraries)
		vec_push(&snapshot.libraries,
		         (struct resident_library){ import_name(ids, library->path), library->resident_bytes });
	vec_push(&ids->to->snapshots, snapshot);
}

static void import_leak_check(const struct translation *ids, struct leak_check check)
{
	struct leak_checks *to = &ids->to->leaks;

	for (size_t i = 0; i < check.lost_count; i++) {
		struct lost_row row = ids->from->leaks.lost.items[check.first_lost + i];

		row.stack = ids->stacks[row.stack];
		row.thread = translate_thread(ids, row.thread);
		row.marks_passed += ids->first_mark;
		row.first_ms += ids->start_ms;
		row.last_ms += ids->start_ms;
		vec_push(&to->lost, row);
	}
	for (size_t i = 0; i < check.holder_count; i++) {
		struct holder_row row = ids->from->leaks.holders.items[check.first_holder + i];

		row.stack = ids->stacks[row.stack];
		row.mapping_stack = ids->stacks[row.mapping_stack];
		row.first_frame = ids->frames[row.first_frame];
		row.last_frame = ids->frames[row.last_frame];
		row.name = import_name(ids, row.name);
		for (size_t step = 0; step < row.path_length; step++)
			row.path[step] = ids->stacks[row.path[step]];
		vec_push(&to->holders, row);
	}
	check.process = translate_process(ids, check.process);
	check.time_ms += ids->start_ms;
	check.reason = import_name(ids, check.reason);
	leak_checks_add(to, check);
}

void import_remarks(const struct translation *ids)
{
	struct catalog *to = ids->to;
	const struct catalog *from = ids->from;

	vec_for(note, &from->notes)
		catalog_note(to, note->level, "%s", catalog_text(from, note->text));
	vec_for(text, &from->suppressions)
		vec_push(&to->suppressions, import_name(ids, *text));
	vec_for(snapshot, &from->snapshots)
		import_snapshot(ids, snapshot);
	/* Rows that belong to no check would count for the next. */
	struct leak_check next;

	leak_checks_place_next(&to->leaks, &next);
	to->leaks.lost.count = next.first_lost;
	to->leaks.holders.count = next.first_holder;
	vec_for(check, &from->leaks.checks)
		import_leak_check(ids, *check);
	vec_for(original, &from->observations) {
		struct observation seen = *original;

		seen.process = translate_process(ids, seen.process);
		seen.cpu.time_ms += seen.kind == OBSERVED_CPU_TIME ? ids->start_ms : 0;
		seen.stack = ids->stacks[seen.stack];
		seen.name = import_name(ids, seen.name);
		seen.other_name = import_name(ids, seen.other_name);
		vec_push(&to->observations, seen);
	}
	to->lost_events += from->lost_events;
	to->missed_frees += from->missed_frees;
}
