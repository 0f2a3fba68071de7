/* Folded stacks for flame graphs: a line per stack, root first, then a space and the cost. */
#include <inttypes.h>
#include <string.h>

#include "analyzer/render/formats.h"
#include "common/base/escape.h"

struct line {
	uint32_t stack;
	int64_t cost;
};

struct folder {
	const struct report *report;
	struct names labels;
	struct idmap label_by_frame;
	VEC(name_id) path; /* the labels of the stack in hand, innermost first */
};

/* "function (file)". A semicolon, as in Rust's [u8; 4], would split the frame. */
static name_id label_of(struct folder *folder, const struct display_frame *frame)
{
	uint64_t key = hash_word(hash_word(0, frame->function_id), (uintptr_t)frame->file);
	name_id label = idmap_get(&folder->label_by_frame, key);

	if (label)
		return label;

	const char *name = report_short_name(folder->report, frame->function_id);
	AUTO_FREE char *text = *frame->file ? xasprintf("%s (%s)", name, basename(frame->file)) : xstrdup(name);
	AUTO_FREE char *escaped = escape_text(text);

	for (char *semicolon = escaped; (semicolon = strchr(semicolon, ';'));)
		*semicolon = ':';
	label = names_intern(&folder->labels, escaped);
	idmap_put(&folder->label_by_frame, key, label);
	return label;
}

static void find_path(struct folder *folder, uint32_t stack)
{
	struct frame_walk walk = report_walk(folder->report, stack);
	struct display_frame frame;

	folder->path.count = 0;
	while (frame_walk_next(&walk, &frame))
		vec_push(&folder->path, label_of(folder, &frame));
}

void write_folded_stacks(FILE *out, const struct report *report, enum metric metric)
{
	struct folder folder = { .report = report };
	AUTO_FREE VEC(struct line) lines = { 0 };
	AUTO_IDMAP line_by_path = { 0 };

	/* Stacks that differ only in their lines make one line here. */
	for (const struct stack_costs *row = report->rows; row && row < report->rows + report->row_count; row++) {
		if (row->costs.metric[metric] == 0)
			continue;
		find_path(&folder, row->stack);

		uint64_t key = hash_bytes(0, folder.path.items, folder.path.count * sizeof(*folder.path.items));
		struct line *line = vec_item_for(&lines, &line_by_path, key, (struct line){ .stack = row->stack });

		__builtin_add_overflow(line->cost, row->costs.metric[metric], &line->cost);
	}
	vec_for(line, &lines) {
		if (line->cost == 0)
			continue;
		find_path(&folder, line->stack);
		for (size_t i = folder.path.count; i-- > 0;) {
			fputs_unlocked(names_text(&folder.labels, folder.path.items[i]), out);
			putc_unlocked(i > 0 ? ';' : ' ', out);
		}
		fprintf(out, "%" PRId64 "\n", line->cost);
	}
	vec_free(&folder.path);
	idmap_destroy(&folder.label_by_frame);
	names_destroy(&folder.labels);
}
