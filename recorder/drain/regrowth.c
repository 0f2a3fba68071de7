#include "recorder/drain/regrowth.h"

enum { MAX_ROWS = 1 << 17, MIN_KEPT_STEPS = 4 };

/* NULL once the table is full. */
static struct observation *row_for(struct regrowth *regrowth, const struct allocation_class *alloc_class)
{
	uint64_t key = (uint64_t)alloc_class->stack * HISTOGRAM_BUCKETS + histogram_bucket(alloc_class->size);

	if (regrowth->rows.count >= MAX_ROWS && idmap_get(&regrowth->row_of_key, key) == 0)
		return NULL;

	struct observation *row = vec_item_for(&regrowth->rows, &regrowth->row_of_key, key,
	                                       (struct observation){ OBSERVED_REGROWTH, .stack = alloc_class->stack });

	row->regrowth.largest_bytes = MAX(row->regrowth.largest_bytes, (uint64_t)alloc_class->size);
	return row;
}

void regrowth_count(struct regrowth *regrowth, const struct allocation_class *older,
                    const struct allocation_class *newer, uint64_t count)
{
	struct observation *row;

	if (newer->size <= older->size)
		return;
	if ((row = row_for(regrowth, older)))
		row->regrowth.outgrown += count;
	if ((row = row_for(regrowth, newer)))
		row->regrowth.grown += count;
}

void regrowth_finish(struct regrowth *regrowth, struct catalog *catalog)
{
	vec_for(row, &regrowth->rows)
		if (row->regrowth.grown + row->regrowth.outgrown >= MIN_KEPT_STEPS)
			vec_push(&catalog->observations, *row);
	vec_free(&regrowth->rows);
	idmap_destroy(&regrowth->row_of_key);
}
