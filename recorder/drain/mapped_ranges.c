#include "recorder/drain/mapped_ranges.h"

#include <search.h>

/* Pieces that overlap are equal, so a search finds one that touches a range. */
static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

void mapped_ranges_insert(struct mapped_ranges *ranges, struct piece piece)
{
	struct piece *node = xcalloc(1, sizeof(*node));

	*node = piece;
	if (!tsearch(node, &ranges->tree, compare_pieces))
		memory_exhausted();
}

static void keep_remainder(struct mapped_ranges *ranges, struct piece piece)
{
	if (piece.start >= piece.end)
		return;
	piece.mapping->pieces++;
	mapped_ranges_insert(ranges, piece);
}

void mapped_ranges_take(struct mapped_ranges *ranges, uint64_t start, uint64_t end, piece_list *taken)
{
	struct piece wanted = { start, end, NULL };

	for (struct piece **found; start < end && (found = tfind(&wanted, &ranges->tree, compare_pieces));) {
		struct piece *node = *found, piece = *node;

		tdelete(node, &ranges->tree, compare_pieces);
		free(node);
		keep_remainder(ranges, (struct piece){ piece.start, start, piece.mapping });
		keep_remainder(ranges, (struct piece){ end, piece.end, piece.mapping });
		vec_push(taken, (struct piece){ MAX(piece.start, start), MIN(piece.end, end), piece.mapping });
	}
}

uint64_t mapped_ranges_bytes_from(const struct mapped_ranges *ranges, uint64_t start)
{
	struct piece **found = tfind(&(struct piece){ start, start + 1, NULL }, &ranges->tree, compare_pieces);

	return found && (*found)->start == start ? (*found)->end - start : 0;
}

/* twalk() passes no argument on, and glibc has twalk_r() only from 2.30. */
static __thread piece_list *listed_pieces;

static void list_piece(const void *node, VISIT visit, int depth UNUSED)
{
	if (visit == postorder || visit == leaf)
		vec_push(listed_pieces, **(struct piece *const *)node);
}

void mapped_ranges_list(const struct mapped_ranges *ranges, piece_list *list)
{
	listed_pieces = list;
	twalk(ranges->tree, list_piece);
}

bool piece_drop(const struct piece *piece)
{
	bool was_last = --piece->mapping->pieces == 0;

	if (was_last)
		free(piece->mapping);
	return was_last;
}

static void destroy_node(void *node)
{
	piece_drop(node);
	free(node);
}

void mapped_ranges_destroy(struct mapped_ranges *ranges)
{
	tdestroy(ranges->tree, destroy_node);
	*ranges = (struct mapped_ranges){ 0 };
}

void pending_unmaps_destroy(pending_unmaps *pending)
{
	vec_for(list, pending) {
		vec_for(piece, list)
			piece_drop(piece);
		vec_free(list);
	}
	vec_free(pending);
}
