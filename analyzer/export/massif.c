#include "analyzer/export/massif.h"

#include <inttypes.h>
#include <string.h>

#include "analyzer/export/caller_tree.h"
#include "common/base/escape.h"

#define FULLWIDTH_NUMBER_SIGN "\xef\xbc\x83"

/* A line of the tree that is yet to be written. */
struct branch {
	uint64_t bytes;
	uint32_t node, depth;
	uint32_t small_places; /* if not 0, it stands for that many nodes below the threshold */
};

struct massif {
	const struct report *report;
	const struct massif_options *options;
	struct sink *sink;
	struct caller_tree tree;
	VEC(struct branch) pending; /* the last is written next */
	uint64_t snapshots;
};

/* ms_print takes '#' for the start of a comment, even in {lambda()#1}. */
static void print_text(struct massif *massif, const char *before, const char *text)
{
	AUTO_FREE char *escaped = escape_text(text);
	char *rest = escaped;

	sink_print(massif->sink, "%s%s", before, strsep(&rest, "#"));
	while (rest)
		sink_print(massif->sink, FULLWIDTH_NUMBER_SIGN "%s", strsep(&rest, "#"));
}

static void print_frame(struct massif *massif, const struct display_frame *frame)
{
	sink_print(massif->sink, "0x%" PRIX64, massif->report->profile.catalog.frames.items[frame->frame].offset);
	print_text(massif, ": ", report_short_name(massif->report, frame->function_id));
	if (*frame->file) {
		print_text(massif, " (", basename(frame->file));
		sink_print(massif->sink, ":%u)", frame->line);
	} else if (*frame->module) {
		print_text(massif, " (in ", frame->module);
		sink_print(massif->sink, ")");
	}
}

static int by_rising_bytes(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return a->bytes != b->bytes ? COMPARE(a->bytes, b->bytes) : COMPARE(b->node, a->node);
}

/* Returns how many lines were queued. */
static size_t queue_children(struct massif *massif, const struct branch *parent, double threshold_bytes)
{
	struct branch small = { .depth = parent->depth + 1 };
	size_t first = massif->pending.count;

	caller_tree_expand(&massif->tree, parent->node);

	const struct caller_node *node = &massif->tree.nodes.items[parent->node];

	for (uint32_t child = node->first_child; child < node->first_child + node->child_count; child++) {
		uint64_t bytes = caller_tree_bytes(&massif->tree, child);

		if (bytes == 0)
			continue;
		if ((double)bytes >= threshold_bytes) {
			vec_push(&massif->pending,
			         (struct branch){ .bytes = bytes, .node = child, .depth = small.depth });
		} else {
			small.bytes += bytes;
			small.small_places++;
		}
	}
	if (small.small_places > 0)
		vec_push(&massif->pending, small);
	qsort(massif->pending.items + first, massif->pending.count - first, sizeof(small), by_rising_bytes);
	return massif->pending.count - first;
}

static void print_label(struct massif *massif, const struct branch *branch)
{
	if (branch->small_places > 0)
		sink_print(massif->sink, "in %u %s below massif's threshold (%.2f%%)", branch->small_places,
		           branch->small_places == 1 ? "place," : "places, all", massif->options->threshold_percent);
	else if (branch->depth > 0)
		print_frame(massif, &massif->tree.nodes.items[branch->node].frame);
	else if (massif->report->options.ledger == LEDGER_MAPPED)
		sink_print(massif->sink, "(page allocation syscalls) mmap/mremap/brk, --alloc-fns, etc.");
	else
		sink_print(massif->sink, "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.");
}

static void write_tree(struct massif *massif, const int64_t *bytes_of_stack)
{
	caller_tree_weigh(&massif->tree, bytes_of_stack);

	struct branch root = { .bytes = caller_tree_bytes(&massif->tree, 0) };
	double threshold_bytes = (double)root.bytes * massif->options->threshold_percent / 100;

	vec_push(&massif->pending, root);
	while (massif->pending.count > 0) {
		struct branch branch = massif->pending.items[--massif->pending.count];
		size_t children = branch.small_places > 0 ? 0 : queue_children(massif, &branch, threshold_bytes);

		sink_print(massif->sink, "%*sn%zu: %" PRIu64 " ", (int)branch.depth, "", children, branch.bytes);
		print_label(massif, &branch);
		sink_print(massif->sink, "\n");
	}
}

/* `tree` is "peak", "detailed", or NULL for none. */
static void write_snapshot(struct massif *massif, uint64_t time_ms, int64_t bytes, const char *tree,
                           const int64_t *bytes_of_stack)
{
	bool has_tree = tree && massif->options->detailed_every > 0;

	sink_print(massif->sink,
	           "#-----------\nsnapshot=%" PRIu64 "\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRId64
	           "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
	           massif->snapshots++, time_ms, bytes, has_tree ? tree : "empty");
	if (has_tree)
		write_tree(massif, bytes_of_stack);
}

static int64_t *zero_per_stack(const struct report *report)
{
	return xcalloc(report->profile.catalog.stacks.count, sizeof(int64_t));
}

static void write_peak(struct massif *massif, uint64_t time_ms)
{
	const struct ledger *ledger = massif->report->ledger;
	AUTO_FREE int64_t *shares = zero_per_stack(massif->report);

	vec_for(row, &ledger->stacks)
		shares[row->stack] = row->costs.peak_bytes;
	write_snapshot(massif, time_ms, ledger->totals.peak_bytes, "peak", shares);
}

static void write_snapshots(struct massif *massif)
{
	const struct ledger *ledger = massif->report->ledger;
	uint64_t every = massif->options->detailed_every;
	AUTO_FREE int64_t *live_bytes = zero_per_stack(massif->report);
	bool peak_written = false;

	write_snapshot(massif, 0, 0, NULL, NULL);
	vec_for(point, &ledger->timeline) {
		bool is_last = point == vec_last(&ledger->timeline);

		if (!peak_written && (point->time_ms > ledger->peak_at_ms || is_last)) {
			write_peak(massif, MIN(ledger->peak_at_ms, point->time_ms));
			peak_written = true;
		}
		vec_for(change, &point->changes)
			live_bytes[change->stack] += change->live_bytes;

		bool detailed = is_last || (every > 0 && massif->snapshots % every == 0);

		write_snapshot(massif, point->time_ms, point->live_bytes, detailed ? "detailed" : NULL, live_bytes);
	}
}

void massif_write(const struct report *report, const struct massif_options *options, struct sink *sink)
{
	const struct catalog *catalog = &report->profile.catalog;
	struct massif massif = { .report = report, .options = options, .sink = sink };

	sink_print(sink, "desc: xtrack");
	vec_for(finding, &report->findings)
		if (finding->level != FINDING_HINT)
			print_text(&massif, " | ", finding->text);
	print_text(&massif, "\ncmd: ", catalog->command ? catalog_text(catalog, catalog->command) : "??");
	sink_print(sink, "\ntime_unit: ms\n");

	caller_tree_init(&massif.tree, report);
	write_snapshots(&massif);
	caller_tree_destroy(&massif.tree);
	vec_free(&massif.pending);
}
