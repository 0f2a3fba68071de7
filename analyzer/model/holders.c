#include "analyzer/model/holders.h"

#include <inttypes.h>
#include <string.h>

#include "analyzer/model/internals.h"

enum { NAME_BYTES = 50, MOST_PERCENT = 80 };

static const char *const kind_names[HOLDER_KIND_COUNT] = {
	[HOLDER_UNKNOWN] = "unknown",         [HOLDER_GLOBAL] = "global", [HOLDER_STACK] = "stack",
	[HOLDER_REGISTERS] = "registers",     [HOLDER_TLS] = "tls",       [HOLDER_MAPPING] = "mapping",
	[HOLDER_OLDER_BLOCK] = "older_block", [HOLDER_KERNEL] = "kernel",
};

static const char *variable_name(const struct report *report, uint32_t id)
{
	const struct catalog *catalog = &report->profile.catalog;
	const struct frame *frame = &catalog->frames.items[id];
	name_id name = frame->symbol_count ? catalog->symbols.items[frame->first_symbol].function : 0;

	return name ? report_fitted_name(report, report_brief_name(report, name), NAME_BYTES) : NULL;
}

static const char *global_name(const struct report *report, const struct holder_row *row)
{
	const struct catalog *catalog = &report->profile.catalog;
	const char *first = variable_name(report, row->first_frame), *last = variable_name(report, row->last_frame);
	const char *module = catalog_text(catalog, row->name);

	if (first && last && strcmp(first, last) == 0)
		return first;
	if (first && last)
		return report_format(report, "globals from %s to %s", first, last);
	if (row->first_frame != 0 && row->first_frame == row->last_frame)
		return report_format(report, "the global at %s+0x%" PRIx64, module,
		                     catalog->frames.items[row->first_frame].offset);
	return report_format(report, "globals of %s", module);
}

static const char *thread_name(const struct report *report, const struct leak_check *check, uint32_t tid)
{
	return tid == report->profile.catalog.processes.items[check->process].pid
	               ? "the main thread"
	               : report_format(report, "thread %u", tid);
}

static const char *name_of(const struct report *report, const struct leak_check *check, const struct holder_row *row)
{
	switch (row->kind) {
	case HOLDER_GLOBAL:
		return global_name(report, row);
	case HOLDER_STACK:
	case HOLDER_REGISTERS:
		return report_format(report, "the stack of %s", thread_name(report, check, row->tid));
	case HOLDER_TLS:
		return report_format(report, "the TLS of %s", thread_name(report, check, row->tid));
	case HOLDER_MAPPING:
		if (row->mapping_stack != EMPTY_STACK)
			return report_format(report, "memory that %s mapped",
			                     report_site_words(report, report_site_of(report, row->mapping_stack)));
		return row->name ? report_format(report, "the mapping %s",
		                                 catalog_text(&report->profile.catalog, row->name))
		                 : "an anonymous mapping";
	case HOLDER_OLDER_BLOCK:
		return "a block from before the recording";
	case HOLDER_KERNEL:
		return "an epoll entry or a timer";
	default:
		return "something unknown";
	}
}

/* All rows of one site and one holder. Its path is that of the largest. */
struct candidate {
	const struct site *site;
	struct holder holder;
	int64_t largest_row_bytes;
};

static void set_path(const struct report *report, struct candidate *candidate, const struct holder_row *row)
{
	struct holder *holder = &candidate->holder;

	holder->between_count = 0;
	holder->is_cut = row->is_path_cut;
	for (size_t step = 0; step < row->path_length; step++) {
		const struct site *site = report_site_of(report, row->path[step]);

		if (site != candidate->site &&
		    (holder->between_count == 0 || holder->between[holder->between_count - 1] != site))
			holder->between[holder->between_count++] = site;
	}
}

void holders_find(struct report *report)
{
	struct report_internals *internals = report->internals;
	const struct catalog *catalog = &report->profile.catalog;
	AUTO_FREE VEC(struct candidate) candidates = { 0 };
	AUTO_IDMAP by_key = { 0 };

	for (size_t process = 0; process < catalog->processes.count && report->options.ledger == LEDGER_HEAP;
	     process++) {
		const struct leak_check *check = internals->checks[process];

		for (size_t i = 0;
		     check && report->profile.selected_processes.items[process] && i < check->holder_count; i++) {
			const struct holder_row *row = &catalog->leaks.holders.items[check->first_holder + i];
			struct candidate none = { report_site_of(report, row->stack),
				                  .holder = { kind_names[row->kind],
				                              .name = name_of(report, check, row) } };
			uint64_t key = hash_bytes(none.site->id, none.holder.name, strlen(none.holder.name));
			struct candidate *candidate = vec_item_for(&candidates, &by_key, key, none);

			candidate->holder.bytes = wrapping_sum(candidate->holder.bytes, (int64_t)row->held.bytes);
			if ((int64_t)row->held.bytes > candidate->largest_row_bytes) {
				candidate->largest_row_bytes = (int64_t)row->held.bytes;
				set_path(report, candidate, row);
			}
		}
	}
	vec_for(candidate, &candidates) {
		struct holder *best = vec_item_for(&internals->holders, &internals->holder_of_site, candidate->site->id,
		                                   candidate->holder);
		int64_t site_bytes = wrapping_sum(best->site_bytes, candidate->holder.bytes);

		if (candidate->holder.bytes > best->bytes)
			*best = candidate->holder;
		best->site_bytes = site_bytes;
	}
}

const struct holder *report_holder(const struct report *report, const struct site *site)
{
	uint32_t number = idmap_get(&report->internals->holder_of_site, site->id);

	/* A stale pointer to a few of a site's lost blocks says nothing about the site. */
	if (number == 0 || report->internals->holders.items[number - 1].site_bytes < site->costs.lost_bytes / 10)
		return NULL;
	return &report->internals->holders.items[number - 1];
}

const char *holder_words(const struct report *report, const struct holder *holder, size_t max_between)
{
	bool holds_most = (double)holder->bytes * 100 >= (double)holder->site_bytes * MOST_PERCENT;
	const char *words =
		holds_most ? report_format(report, "held by %s", holder->name)
			   : report_format(report, "%s held by %s", format_bytes(holder->bytes).text, holder->name);

	for (size_t i = 0; i < MIN(holder->between_count, max_between); i++)
		words = report_format(report, "%s, %s %s", words, i == 0 ? "through" : "then",
		                      report_site_words(report, holder->between[i]));
	return max_between > 0 && (holder->between_count > max_between || holder->is_cut)
	               ? report_format(report, "%s and more", words)
	               : words;
}
