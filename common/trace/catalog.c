#include "common/trace/catalog.h"

#include <stdio.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/signal_name.h"

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){ .tick_ms = 10 };
	vec_extend(&catalog->modules, 1);
	vec_extend(&catalog->frames, 1);
	vec_extend(&catalog->stacks, 1);
}

void resident_snapshot_destroy(struct resident_snapshot *snapshot)
{
	vec_free(&snapshot->facts);
	vec_free(&snapshot->pinning);
	vec_free(&snapshot->libraries);
}

void catalog_destroy(struct catalog *catalog)
{
	vec_for(snapshot, &catalog->snapshots)
		resident_snapshot_destroy(snapshot);
	vec_free(&catalog->snapshots);
	leak_checks_destroy(&catalog->leaks);
	vec_free(&catalog->observations);
	vec_free(&catalog->tunables);
	vec_free(&catalog->suppressions);
	vec_free(&catalog->notes);
	vec_free(&catalog->marks);
	vec_free(&catalog->threads);
	vec_free(&catalog->processes);
	vec_free(&catalog->symbols);
	vec_free(&catalog->stacks);
	vec_free(&catalog->frames);
	vec_free(&catalog->modules);
	names_destroy(&catalog->names);
}

struct catalog catalog_copy(const struct catalog *catalog)
{
	struct catalog copy = *catalog;

	copy.names = (struct names){ 0 };
	vec_for(text, &catalog->names.texts)
		names_append(&copy.names, *text, strlen(*text));
	vec_unshare(&copy.modules);
	vec_unshare(&copy.frames);
	vec_unshare(&copy.stacks);
	vec_unshare(&copy.symbols);
	vec_unshare(&copy.processes);
	vec_unshare(&copy.threads);
	vec_unshare(&copy.marks);
	vec_unshare(&copy.notes);
	vec_unshare(&copy.suppressions);
	vec_unshare(&copy.tunables);
	vec_unshare(&copy.observations);
	vec_unshare(&copy.leaks.checks);
	vec_unshare(&copy.leaks.lost);
	vec_unshare(&copy.leaks.holders);
	vec_unshare(&copy.snapshots);
	vec_for(snapshot, &copy.snapshots) {
		vec_unshare(&snapshot->facts);
		vec_unshare(&snapshot->pinning);
		vec_unshare(&snapshot->libraries);
	}
	return copy;
}

void catalog_set_symbols(struct catalog *catalog, uint32_t frame, const struct symbol *symbols, size_t count)
{
	catalog->frames.items[frame].first_symbol = catalog->symbols.count;
	catalog->frames.items[frame].symbol_count = count;
	for (size_t i = 0; i < count; i++)
		vec_push(&catalog->symbols, symbols[i]);
}

void catalog_import_symbols(struct catalog *to, uint32_t frame, const struct catalog *from,
                            const struct frame *original)
{
	to->frames.items[frame].first_symbol = to->symbols.count;
	to->frames.items[frame].symbol_count = original->symbol_count;
	to->frames.items[frame].into_function = original->into_function;
	for (uint32_t i = 0; i < original->symbol_count; i++) {
		struct symbol symbol = from->symbols.items[original->first_symbol + i];

		symbol.function = catalog_import_name(to, from, symbol.function);
		symbol.file = catalog_import_name(to, from, symbol.file);
		vec_push(&to->symbols, symbol);
	}
}

bool catalog_note(struct catalog *catalog, enum note_level level, const char *format, ...)
{
	char text[2048];

	FORMAT_ARGUMENTS(text, format);

	struct note added = { level, names_intern(&catalog->names, text) };

	vec_for(note, &catalog->notes)
		if (note->level == added.level && note->text == added.text)
			return false;
	vec_push(&catalog->notes, added);
	return true;
}

bool catalog_is_complete(const struct catalog *catalog)
{
	vec_for(note, &catalog->notes)
		if (note->level == NOTE_INCOMPLETE)
			return false;
	return catalog->lost_events == 0;
}

struct short_text process_ending_text(const struct process *process)
{
	static const char *const words[ENDING_COUNT] = { "unknown", "exit", "signal", "exec", "detached" };
	const char *word = words[process->ending];
	const char *signal = process->ending == ENDED_SIGNAL ? signal_name((int)process->ending_code) : NULL;
	struct short_text out;

	if (signal)
		snprintf(out.text, sizeof(out.text), "%s %s", word, signal);
	else if (process->ending == ENDED_EXIT || process->ending == ENDED_SIGNAL)
		snprintf(out.text, sizeof(out.text), "%s %u", word, process->ending_code);
	else
		snprintf(out.text, sizeof(out.text), "%s", word);
	return out;
}
