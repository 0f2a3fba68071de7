#include "recorder/inject/call_graph.h"

#include <string.h>

enum { MAX_FUNCTIONS = 1 << 24, MAX_FUNCTION_BYTES = 1 << 20 };
enum { CALL_NEAR = 0xe8, JUMP_NEAR = 0xe9, JUMP_SHORT = 0xeb, TWO_BYTE_OPCODE = 0x0f, JUMP_IF_NEAR = 0x80 };

struct call_graph {
	const struct image *image;
	struct function_row *rows;
	bool *is_reached;
	spans *reached;
};

static int compare_to_row(const void *offset, const void *row)
{
	return COMPARE(*(const int64_t *)offset, ((const struct function_row *)row)->start);
}

/* Does nothing unless a function starts exactly there. */
static bool reach(struct call_graph *graph, uint64_t address)
{
	const struct image *image = graph->image;
	int64_t offset = address - image->frame_header;
	const struct function_row *row =
		bsearch(&offset, graph->rows, image->function_count, sizeof(*row), compare_to_row);

	if (!row)
		return false;

	size_t index = row - graph->rows;
	uint64_t end = index + 1 < image->function_count ? image->frame_header + row[1].start : image->code.end;

	if (!graph->is_reached[index])
		vec_push(graph->reached, (struct span){ address, end });
	graph->is_reached[index] = true;
	return true;
}

/* Tries every byte as an opcode: one that is not seldom points at the start of a function. */
static void reach_callees(struct call_graph *graph, struct span function)
{
	size_t size = MIN(function.end - function.start, MAX_FUNCTION_BYTES);
	uint8_t *code = xcalloc(size + sizeof(int32_t), 1);
	int32_t distance;

	if (!target_read(graph->image->target, function.start, code, size))
		size = 0;
	for (size_t at = 0; at < size; at++) {
		bool is_conditional = at && code[at - 1] == TWO_BYTE_OPCODE && (code[at] & 0xf0) == JUMP_IF_NEAR;

		memcpy(&distance, code + at + 1, sizeof(distance));
		if (code[at] == CALL_NEAR || code[at] == JUMP_NEAR || is_conditional)
			reach(graph, function.start + at + 1 + sizeof(distance) + distance);
		else if (at == 0 && code[at] == JUMP_SHORT)
			reach(graph, function.start + 2 + (int8_t)code[1]);
	}
	free(code);
}

void call_graph_add_callees(const struct image *image, spans *functions, size_t first)
{
	if (!image->function_count || image->function_count > MAX_FUNCTIONS)
		return;

	spans reached = { 0 };
	struct call_graph graph = { image, xcalloc(image->function_count, sizeof(*graph.rows)),
		                    xcalloc(image->function_count, sizeof(bool)), &reached };

	if (target_read(image->target, image->function_rows, graph.rows, image->function_count * sizeof(*graph.rows))) {
		for (size_t i = first; i < functions->count; i++)
			if (!reach(&graph, functions->items[i].start))
				vec_push(&reached, functions->items[i]);
		for (size_t i = 0; i < reached.count; i++)
			reach_callees(&graph, reached.items[i]);
		functions->count = first;
		vec_for(function, &reached)
			vec_push(functions, *function);
	}
	vec_free(&reached);
	free(graph.rows);
	free(graph.is_reached);
}
