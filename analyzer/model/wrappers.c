/*
 * Finds the allocator wrappers that no list knows, with or without names. A wrapper's blocks have sizes that vary with
 * its caller, and it has no other way to the allocator. Each round finds the wrappers of the wrappers found so far.
 */
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/top.h"
#include "analyzer/read/function_name.h"

enum {
	MAX_SAMPLES = 40000, /* of a trace with more stacks, only so many are looked at */
	MAX_ROUNDS = 8,
	MAX_HELPERS = 3, /* frames between a wrapper and the allocator, which may have only it as their caller */
	MAX_WAYS = 6,
	MIN_CALLERS = 3,         /* and as many different sizes */
	MIN_CALLERS_BY_NAME = 2, /* if the name says that it allocates */
	NEAR_PERCENT = 90,       /* of a wrapper's stacks, the rest being such things as a handler for lack of memory */
};

static const double DIFFERENT_SIZE = 1.25, SAME_SIZE = 1.02;

/* One line of a stack. Node 0 is past its end. */
struct position {
	uint32_t node, symbol;
};

struct sample {
	struct position start; /* just outside the wrappers */
	double allocations, bytes;
};

struct function {
	struct position place;
	size_t stacks, near_stacks, varying_stacks; /* all that pass through it; those on a way; on one that varies */
	size_t fixed_stacks;                        /* on a way that gives all callers one size */
	size_t ways;
};

/* The calls that lead from a function to the allocator. */
struct way {
	uint32_t function;
	size_t stacks;
	bool through_library; /* such as a vector, which chooses its sizes itself */
};

/* What one place in the code got through a way. */
struct use {
	uint32_t way;
	uint64_t caller; /* its function */
	double allocations, bytes;
};

struct round {
	struct report *report;
	VEC(struct function) functions;
	VEC(struct way) ways;
	VEC(struct use) uses;
	struct idmap function_numbers, way_numbers, use_numbers;
};

typedef VEC(struct sample) sample_list;

static uint32_t frame_at(const struct report *report, struct position at)
{
	return report->profile.catalog.stacks.items[at.node].frame;
}

static struct position caller_of(const struct report *report, struct position at)
{
	const struct catalog *catalog = &report->profile.catalog;

	if (at.symbol + 1 < catalog_frame_of(catalog, at.node)->symbol_count)
		return (struct position){ at.node, at.symbol + 1 };
	return (struct position){ catalog->stacks.items[at.node].parent, 0 };
}

static enum code_kind kind_at(const struct report *report, struct position at)
{
	return frame_symbol_kind(report, frame_at(report, at), at.symbol);
}

static uint64_t function_at(const struct report *report, struct position at)
{
	return function_key(&report->profile.catalog, frame_at(report, at), at.symbol);
}

/* A line of source is one place, however often it was inlined. */
static uint64_t place_at(const struct report *report, struct position at)
{
	const struct catalog *catalog = &report->profile.catalog;
	const struct frame *frame = catalog_frame_of(catalog, at.node);
	uint32_t line = frame->symbol_count ? catalog->symbols.items[frame->first_symbol + at.symbol].line : 0;

	return hash_word(hash_word(0, function_at(report, at)), line ?: (uint64_t)frame_at(report, at) << 32);
}

static struct display_frame frame_of(const struct report *report, struct position at)
{
	return walk_position(&(struct frame_walk){ .report = report, .node = at.node, .symbol = at.symbol });
}

/* Moves past the outermost wrapper. One that was detected is never far. */
static void skip_wrappers(const struct report *report, struct position *start)
{
	unsigned depth = 0;

	for (struct position at = *start; at.node != 0; at = caller_of(report, at)) {
		enum code_kind kind = kind_at(report, at);

		if (kind == CODE_WRAPPER || kind == CODE_OPERATOR_NEW) {
			*start = caller_of(report, at);
			depth = 0;
		} else if (is_users(kind) && ++depth > MAX_HELPERS &&
		           !(report->internals->anchors[at.node] & ANCHOR_WRAPPED)) {
			break;
		}
	}
}

static void add_samples(sample_list *samples, const struct stack_costs *rows, size_t count, const uint32_t *stacks)
{
	for (size_t row = 0; row < count; row += count / MAX_SAMPLES + 1)
		if (rows[row].costs.allocations > 0)
			vec_push(samples, (struct sample){ { stacks ? stacks[rows[row].stack] : rows[row].stack, 0 },
			                                   (double)rows[row].costs.allocations,
			                                   (double)rows[row].costs.allocated_bytes });
}

static void sample_profile(sample_list *samples, const struct profile *profile, const uint32_t *stacks)
{
	add_samples(samples, profile->unfiltered_stacks.items, profile->unfiltered_stacks.count, stacks);
	for (int id = 0; id < LEDGER_COUNT && profile->unfiltered_stacks.count == 0; id++)
		add_samples(samples, profile->ledgers[id].stacks.items, profile->ledgers[id].stacks.count, stacks);
}

/* A line of a script is a site whatever its callers ask for, and ranks above its interpreter anyway. */
static bool is_script_or_interpreter(const struct round *round, struct position at)
{
	const struct catalog *catalog = &round->report->profile.catalog;
	uint32_t module = catalog_frame_of(catalog, at.node)->module;

	return module == 0 || (round->report->internals->has_script_frames &&
	                       is_python_interpreter(catalog_text(catalog, catalog->modules.items[module].path)));
}

static void follow_ways(struct round *round, const struct sample *sample)
{
	const struct report *report = round->report;
	bool through_library = false;
	unsigned depth = 0;
	uint64_t key = 0;

	for (struct position at = sample->start; at.node != 0 && depth <= MAX_HELPERS; at = caller_of(report, at)) {
		enum code_kind kind = kind_at(report, at);
		struct position caller = caller_of(report, at);

		through_library |= kind == CODE_LIBRARY;
		if (kind == CODE_LIBRARY)
			continue;
		if (kind != CODE_USER || caller.node == 0 || is_script_or_interpreter(round, at))
			return;
		depth++;
		key = hash_word(hash_word(key, place_at(report, at)), through_library);

		struct function *function = vec_item_for(&round->functions, &round->function_numbers,
		                                         function_at(report, at), (struct function){ .place = at });
		struct way *way = vec_item_for(&round->ways, &round->way_numbers, key,
		                               (struct way){ function - round->functions.items, 0, through_library });
		struct use *use =
			vec_item_for(&round->uses, &round->use_numbers, hash_word(key, place_at(report, caller)),
		                     (struct use){ way - round->ways.items, .caller = function_at(report, caller) });

		function->near_stacks++;
		function->ways += way->stacks++ == 0;
		use->allocations += sample->allocations;
		use->bytes += sample->bytes;
	}
}

/* Recursion counts a stack more than once, and a recursive function is no wrapper. */
static void count_stacks(struct round *round, const sample_list *samples)
{
	const struct catalog *catalog = &round->report->profile.catalog;
	AUTO_FREE uint32_t *beneath = xcalloc(catalog->stacks.count, sizeof(*beneath));
	AUTO_FREE size_t *by_frame = xcalloc(catalog->frames.count, sizeof(*by_frame));

	vec_for(sample, samples)
		beneath[sample->start.node]++;
	for (size_t node = catalog->stacks.count; node-- > 1;) {
		if (beneath[node] == 0)
			continue;
		beneath[catalog->stacks.items[node].parent] += beneath[node];
		by_frame[catalog->stacks.items[node].frame] += beneath[node];
	}
	for (uint32_t frame = 0; frame < catalog->frames.count; frame++) {
		for (uint32_t i = 0; by_frame[frame] && i < MAX(catalog->frames.items[frame].symbol_count, 1); i++) {
			uint32_t number = idmap_get(&round->function_numbers, function_key(catalog, frame, i));

			if (number && round->functions.items)
				round->functions.items[number - 1].stacks += by_frame[frame];
		}
	}
}

static double size_of(const struct use *use)
{
	return use->bytes / use->allocations;
}

static int by_way_and_size(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	return COMPARE(a->way, b->way) ?: COMPARE(size_of(a), size_of(b)) ?: COMPARE(a->caller, b->caller);
}

static bool name_says_it_allocates(const struct report *report, struct position at)
{
	struct display_frame frame = frame_of(report, at);
	const char *name = function_name_last_part(report_brief_name(report, frame.function_id));

	return !frame.nameless &&
	       (strcasestr(name, "alloc") || strcasestr(name, "dup") || strcasestr(name, "memalign"));
}

/* `uses` are all those of one way, by size. */
static void judge_way(struct round *round, const struct use *uses, size_t count)
{
	const struct way *way = &round->ways.items[uses->way];
	struct function *function = &round->functions.items[way->function];
	AUTO_IDMAP callers = { 0 };
	double last_size = -1;
	size_t sizes = 0;

	if (count < MIN_CALLERS_BY_NAME)
		return;
	for (const struct use *use = uses; use < uses + count; use++) {
		idmap_number(&callers, use->caller);
		if (size_of(use) > last_size * DIFFERENT_SIZE) {
			last_size = size_of(use);
			sizes++;
		}
	}
	if ((!way->through_library && callers.count >= MIN_CALLERS && sizes >= MIN_CALLERS) ||
	    (callers.count >= MIN_CALLERS_BY_NAME && sizes >= MIN_CALLERS_BY_NAME &&
	     name_says_it_allocates(round->report, function->place)))
		function->varying_stacks += way->stacks;
	if (callers.count >= MIN_CALLERS && size_of(&uses[count - 1]) <= size_of(uses) * SAME_SIZE)
		function->fixed_stacks += way->stacks;
}

/* A constructor makes its own object beside the buffer that its caller asks for. */
static bool is_wrapper(const struct function *function)
{
	return function->varying_stacks * 2 > function->near_stacks && function->ways <= MAX_WAYS &&
	       function->fixed_stacks * 3 < function->near_stacks &&
	       function->near_stacks * 100 >= function->stacks * NEAR_PERCENT;
}

static void mark_frames(const struct round *round)
{
	const struct catalog *catalog = &round->report->profile.catalog;
	uint16_t *marks = round->report->internals->wrapper_symbols;

	for (uint32_t frame = 1; frame < catalog->frames.count; frame++) {
		for (uint32_t i = marks[frame]; i < MAX(catalog->frames.items[frame].symbol_count, 1); i++) {
			uint32_t number = idmap_get(&round->function_numbers, function_key(catalog, frame, i));

			if (number && round->functions.items && is_wrapper(&round->functions.items[number - 1]))
				marks[frame] = i + 1;
		}
	}
}

/* Adds the new wrappers' names to `found`, and offers each to `top`. Returns whether there were any. */
static bool run_round(struct report *report, sample_list *samples, word_list *found, struct top *top)
{
	struct round round = { .report = report };
	size_t known = found->count;

	vec_for(sample, samples) {
		skip_wrappers(report, &sample->start);
		follow_ways(&round, sample);
	}
	count_stacks(&round, samples);
	vec_sort(&round.uses, by_way_and_size);
	for (size_t first = 0, end = 0; first < round.uses.count; first = end) {
		while (end < round.uses.count && round.uses.items[end].way == round.uses.items[first].way)
			end++;
		judge_way(&round, &round.uses.items[first], end - first);
	}
	vec_for(function, &round.functions) {
		if (!is_wrapper(function))
			continue;

		struct display_frame frame = frame_of(report, function->place);

		top_offer(top, found->count, frame.nameless ? 1 : 1 + (int64_t)function->stacks, 0);
		vec_push(found, report_brief_name(report, frame.function_id));
	}
	mark_frames(&round);
	vec_free(&round.functions);
	vec_free(&round.ways);
	vec_free(&round.uses);
	idmap_destroy(&round.function_numbers);
	idmap_destroy(&round.way_numbers);
	idmap_destroy(&round.use_numbers);
	return found->count > known;
}

void wrappers_detect(struct report *report, const uint32_t *baseline_stacks)
{
	AUTO_FREE sample_list samples = { 0 };
	AUTO_FREE word_list found = { 0 };
	struct top top = { .limit = SIZE_MAX };

	sample_profile(&samples, &report->profile, NULL);
	sample_profile(&samples, &report->baseline, baseline_stacks);
	for (int round = 0; round < MAX_ROUNDS && run_round(report, &samples, &found, &top);)
		round++;

	AUTO_FREE ranking order = top_finish(&top);

	for (size_t i = 0; found.items && i < order.count; i++)
		vec_push(&report->wrappers, found.items[order.items[i]]);
}
