/* Decides once per name and frame whose code it is, and walks stacks for display. */
#include <inttypes.h>
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/pattern.h"
#include "analyzer/read/function_name.h"

static name_id address_name(const struct report *report, uint32_t id)
{
	const struct catalog *catalog = &report->profile.catalog;
	const struct frame *frame = &catalog->frames.items[id];
	name_id *name = &report->internals->address_names[id];

	if (*name)
		return *name;

	const char *module = basename(catalog_text(catalog, catalog->modules.items[frame->module].path));
	AUTO_FREE char *text =
		id == 0 ? xstrdup("??") : xasprintf("%s%s0x%" PRIx64, module, *module ? "+" : "", frame->offset);

	*name = names_intern(report->internals->names, text);
	return *name;
}

static bool is_named_wrapper(const struct report *report, const char *name)
{
	const word_list *patterns = &report->options.alloc_functions;
	bool matched = false;

	for (size_t i = 0; i < patterns->count; i++)
		if (pattern_matches(patterns->items[i], name, true))
			matched = report->internals->alloc_function_used[i] = true;
	return matched;
}

/* A pattern may give the name in full, or without its signature, its template arguments or its outer scopes. */
static bool is_named_wrapper_function(const struct report *report, const char *function)
{
	if (report->options.alloc_functions.count == 0)
		return false;

	char *brief = function_name_reduce(function, 0), *end = brief + strlen(brief);
	bool matched = is_named_wrapper(report, function) || is_named_wrapper(report, brief);

	for (char *from = brief, *to = brief; from <= end; from++) {
		from += starts_with(from, "<>") ? 2 : 0;
		*to++ = *from;
	}
	for (const char *scope = brief; scope && !matched; scope = strstr(scope, "::")) {
		scope += strspn(scope, ":");
		matched = is_named_wrapper(report, scope);
	}
	free(brief);
	return matched;
}

static enum code_kind function_kind(const struct report *report, name_id function)
{
	uint8_t *kind = &report->internals->function_kinds[function];

	if (*kind == CODE_UNKNOWN) {
		const char *text = names_text(report->internals->names, function);

		*kind = is_named_wrapper_function(report, text) ? CODE_WRAPPER : code_kind_of_function(text);
	}
	return *kind;
}

static enum code_kind file_kind(const struct report *report, name_id file)
{
	uint8_t *kind = &report->internals->file_kinds[file];

	if (*kind == CODE_UNKNOWN)
		*kind = code_kind_of_file(names_text(report->internals->names, file));
	return *kind;
}

static struct symbol symbol_of(const struct catalog *catalog, uint32_t id, uint32_t index)
{
	const struct frame *frame = &catalog->frames.items[id];

	return index < frame->symbol_count ? catalog->symbols.items[frame->first_symbol + index] : (struct symbol){ 0 };
}

static bool may_have_extension(const char *file, const char *wanted)
{
	const char *extension = strrchr(file, '.');

	return !extension || strcmp(extension, wanted) == 0;
}

enum code_kind frame_symbol_kind(const struct report *report, uint32_t frame, uint32_t index)
{
	const struct catalog *catalog = &report->profile.catalog;
	struct symbol symbol = symbol_of(catalog, frame, index);
	enum code_kind kind = symbol.function ? function_kind(report, symbol.function) : CODE_USER;
	enum module_kind module = report->internals->module_kinds[catalog->frames.items[frame].module];

	if (index < report->internals->wrapper_symbols[frame] && kind != CODE_OPERATOR_NEW)
		return CODE_WRAPPER;
	if (!symbol.function && report->options.alloc_functions.count > 0 &&
	    is_named_wrapper(report, catalog_text(catalog, address_name(report, frame))))
		return CODE_WRAPPER;
	/* The names that C reserves mean nothing in interpreted or generated code. */
	if (frame != 0 && catalog->frames.items[frame].module == 0 && symbol.file)
		return kind == CODE_WRAPPER ? kind : CODE_USER;
	if (kind == CODE_RUST_LIBRARY)
		kind = may_have_extension(catalog_text(catalog, symbol.file), ".rs") ? CODE_LIBRARY : CODE_USER;
	else if (kind == CODE_ENTRY_POINT)
		kind = may_have_extension(catalog_text(catalog, symbol.file), ".S") ? CODE_STARTUP : CODE_USER;
	else if (kind == CODE_LIBC_STARTUP)
		kind = module == MODULE_LIBC ? CODE_STARTUP : CODE_USER;
	if (kind != CODE_USER)
		return kind;
	if (frame == 0 || module != MODULE_OF_USER)
		return CODE_LIBRARY;
	return file_kind(report, symbol.file);
}

static bool is_named_as_own(const struct report *report, const char *path)
{
	const word_list *patterns = &report->options.own_code;
	bool matched = false;

	for (size_t i = 0; i < patterns->count && *path; i++)
		if (pattern_matches(patterns->items[i], path, false))
			matched = report->internals->own_code_used[i] = true;
	return matched;
}

static bool is_own(const struct report *report, uint32_t id, struct symbol symbol)
{
	const struct catalog *catalog = &report->profile.catalog;
	uint32_t module = catalog->frames.items[id].module;
	uint8_t *file = &report->internals->own_files[symbol.file];
	bool is_named = report->options.own_code.count > 0, in_own_module = report->internals->own_modules[module] > 1;

	if (*file == 0) {
		const char *path = catalog_text(catalog, symbol.file);

		*file = 1 + (is_named ? is_named_as_own(report, path) : !is_dependency_file(path));
	}
	if (is_named)
		return in_own_module || *file > 1;
	if (module == 0)
		in_own_module = !is_dependency_generated(catalog_text(catalog, symbol.function),
		                                         catalog_text(catalog, symbol.file));
	return in_own_module && *file > 1;
}

enum code_rank frame_symbol_rank(const struct report *report, uint32_t frame, uint32_t index)
{
	struct symbol symbol = symbol_of(&report->profile.catalog, frame, index);
	enum code_kind kind = frame_symbol_kind(report, frame, index);

	if (!is_users(kind))
		return RANK_NONE;
	if (is_own(report, frame, symbol))
		return RANK_OWN;
	/* A program that exports only main() would have no other site. */
	return symbol.function && kind != CODE_MAIN ? RANK_NAMED : RANK_UNNAMED;
}

uint64_t function_key(const struct catalog *catalog, uint32_t id, uint32_t symbol)
{
	const struct frame *frame = &catalog->frames.items[id];
	name_id function = symbol_of(catalog, id, symbol).function, file = symbol_of(catalog, id, symbol).file;

	/* Every script has a function called "<module>". */
	if (function && file && frame->module == 0)
		return hash_word(hash_word(2, function), file);
	return function ?: hash_word(hash_word(1, frame->module), frame->offset - frame->into_function);
}

static uint32_t line_count(const struct frame *frame)
{
	return MAX(frame->symbol_count, 1);
}

static struct frame_role role_of(const struct report *report, uint32_t frame)
{
	struct frame_role role = { 0 };

	for (uint32_t symbol = line_count(&report->profile.catalog.frames.items[frame]); symbol-- > 0 && !role.wraps;) {
		enum code_kind kind = frame_symbol_kind(report, frame, symbol);

		if (kind == CODE_STARTUP || kind == CODE_MAIN)
			role = (struct frame_role){ .starts = true };
		if (is_users(kind)) {
			enum code_rank rank = frame_symbol_rank(report, frame, symbol);

			role.user_symbol = MIN(symbol, UINT8_MAX);
			role.site_symbol = rank >= role.rank ? role.user_symbol : role.site_symbol;
			role.rank = MAX(rank, (enum code_rank)role.rank);
		}
		role.wraps = kind == CODE_WRAPPER || kind == CODE_OPERATOR_NEW;
	}
	return role;
}

static void find_anchors(struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	uint32_t *anchors = report->internals->anchors;
	AUTO_FREE uint8_t *ranks = xcalloc(catalog->stacks.count, 1); /* of the anchors */

	for (uint32_t frame = 0; frame < catalog->frames.count; frame++)
		report->internals->frame_roles[frame] = role_of(report, frame);
	for (uint32_t id = 1; id < catalog->stacks.count; id++) {
		struct stack_node node = catalog->stacks.items[id];
		struct frame_role role = report->internals->frame_roles[node.frame];
		uint32_t anchor = anchors[node.parent];

		ranks[id] = ranks[node.parent];
		if (!(anchor & ANCHOR_WRAPPED) && (role.starts || role.rank >= MAX(ranks[id], RANK_UNNAMED))) {
			anchor = role.rank != RANK_NONE ? id : 0;
			ranks[id] = role.rank;
		}
		anchors[id] = anchor | (role.wraps ? ANCHOR_WRAPPED : 0);
	}
}

/* "PREFIX/lib/" of the Python in the trace, where conda and its like put every library; or NULL. The caller frees it.
 */
static char *python_library_folder(const struct catalog *catalog)
{
	vec_for(module, &catalog->modules) {
		const char *path = catalog_text(catalog, module->path),
			   *rest = strstr(path, "/bin/python") ?: strstr(path, "/lib/libpython");

		if (rest)
			return xasprintf("%.*s/lib/", (int)(rest - path), path);
	}
	return NULL;
}

void frames_classify(struct report *report, const uint32_t *baseline_stacks)
{
	const struct catalog *catalog = &report->profile.catalog;
	struct report_internals *internals = report->internals;

	AUTO_FREE char *python_folder = python_library_folder(catalog);

	internals->module_kinds = report_table(report, catalog->modules.count, 1);
	internals->function_kinds = report_table(report, names_count(&catalog->names), 1);
	internals->file_kinds = report_table(report, names_count(&catalog->names), 1);
	internals->own_modules = report_table(report, catalog->modules.count, 1);
	internals->own_files = report_table(report, names_count(&catalog->names), 1);
	internals->own_code_used = report_table(report, report->options.own_code.count, sizeof(bool));
	internals->wrapper_symbols = report_table(report, catalog->frames.count, sizeof(*internals->wrapper_symbols));
	internals->frame_roles = report_table(report, catalog->frames.count, sizeof(*internals->frame_roles));
	internals->address_names = report_table(report, catalog->frames.count, sizeof(*internals->address_names));
	internals->anchors = report_table(report, catalog->stacks.count, sizeof(*internals->anchors));
	internals->alloc_function_used = report_table(report, report->options.alloc_functions.count, sizeof(bool));
	for (size_t module = 0; module < catalog->modules.count; module++) {
		const char *path = catalog_text(catalog, catalog->modules.items[module].path);
		bool is_own_module = report->options.own_code.count > 0
		                             ? is_named_as_own(report, path)
		                             : !is_dependency_module(path, catalog->modules.items[module].detail) &&
		                                       !(python_folder && starts_with(path, python_folder));

		internals->own_modules[module] = 1 + is_own_module;
		internals->module_kinds[module] = module_kind_of(path);
		if (is_named_wrapper(report, basename(path)) && internals->module_kinds[module] == MODULE_OF_USER)
			internals->module_kinds[module] = MODULE_OTHER_RUNTIME;
	}
	find_anchors(report);
	names_prepare(report);
	if (!report->options.no_wrapper_detection)
		wrappers_detect(report, baseline_stacks);
	if (report->wrappers.count > 0)
		find_anchors(report);
}

struct display_frame walk_position(const struct frame_walk *walk)
{
	const struct report *report = walk->report;
	const struct catalog *catalog = &report->profile.catalog;
	uint32_t id = catalog->stacks.items[walk->node].frame, index = walk->symbol;
	const struct frame *frame = &catalog->frames.items[id];
	struct symbol symbol = symbol_of(catalog, id, index);
	name_id function = symbol.function ? symbol.function : address_name(report, id);
	enum code_rank rank = frame_symbol_rank(report, id, index);

	return (struct display_frame){
		.function = catalog_text(catalog, function),
		.file = catalog_text(catalog, symbol.file),
		.module = catalog_text(catalog, catalog->modules.items[frame->module].path),
		.line = symbol.line,
		.function_id = function,
		.frame = id,
		.nameless = !symbol.function,
		.inlined = index + 1 < frame->symbol_count,
		.is_user = rank != RANK_NONE,
		.is_own = rank == RANK_OWN,
	};
}

/* Whether any line further out than the walk's position is still to be shown. */
static bool has_more(const struct frame_walk *walk)
{
	const struct report *report = walk->report;
	struct stack_node node = report->profile.catalog.stacks.items[walk->node];
	uint32_t lines = line_count(&report->profile.catalog.frames.items[node.frame]);

	if (!walk->trims)
		return walk->symbol + 1 < lines || node.parent != 0;
	if (!report->internals->frame_roles[node.frame].starts && anchor_of(report, node.parent) != 0)
		return true;
	for (uint32_t symbol = walk->symbol; symbol < lines; symbol++) {
		enum code_kind kind = frame_symbol_kind(report, node.frame, symbol);

		if (symbol > walk->symbol && is_users(kind))
			return true;
		if (kind == CODE_MAIN || kind == CODE_STARTUP)
			return false;
	}
	return anchor_of(report, node.parent) != 0;
}

static void step_outwards(struct frame_walk *walk)
{
	const struct catalog *catalog = &walk->report->profile.catalog;

	if (++walk->symbol >= line_count(catalog_frame_of(catalog, walk->node))) {
		walk->node = catalog->stacks.items[walk->node].parent;
		walk->symbol = 0;
	}
}

struct frame_walk report_walk(const struct report *report, uint32_t stack)
{
	const struct stack_node *nodes = report->profile.catalog.stacks.items;
	struct frame_walk walk = { .report = report, .node = stack, .trims = anchor_of(report, stack) != 0 };

	while (frame_symbol_kind(report, nodes[walk.node].frame, walk.symbol) == CODE_OPERATOR_NEW && has_more(&walk))
		step_outwards(&walk);
	return walk;
}

struct frame_walk walk_from_site(const struct report *report, uint32_t stack)
{
	uint32_t anchor = anchor_of(report, stack), frame = report->profile.catalog.stacks.items[anchor].frame;

	if (anchor == 0)
		return report_walk(report, stack);
	return (struct frame_walk){
		.report = report,
		.node = anchor,
		.symbol = report->internals->frame_roles[frame].site_symbol,
		.trims = true,
	};
}

bool frame_walk_next(struct frame_walk *walk, struct display_frame *frame)
{
	while (!walk->done) {
		*frame = walk_position(walk);

		enum code_rank rank =
			walk->least_rank ? frame_symbol_rank(walk->report, frame->frame, walk->symbol) : 0;

		walk->done = !has_more(walk);
		step_outwards(walk);
		if (rank >= walk->least_rank)
			return true;
	}
	return false;
}

/* Its index plus 1, or 0. A site may have a million rows, and a report is laid out several times. */
static uint32_t heaviest_row(const struct report *report, const struct site *site, enum metric metric)
{
	uint64_t key = (uint64_t)site->id * METRIC_COUNT + metric;

	if (idmap_get(&report->internals->heaviest_rows, key) == 0) {
		AUTO_FREE ranking heaviest = report_top_rows(report, site, metric, 1);

		vec_for(row, &heaviest)
			idmap_put(&report->internals->heaviest_rows, key, *row + 1);
	}
	return idmap_get(&report->internals->heaviest_rows, key);
}

bool report_site_via(const struct report *report, const struct site *site, enum metric metric,
                     struct display_frame *via)
{
	uint32_t number = heaviest_row(report, site, metric);
	bool found = false;

	if (number > 0) {
		uint32_t stack = report->rows[number - 1].stack;
		struct frame_walk walk = report_walk(report, stack), end = walk_from_site(report, stack);
		struct display_frame frame;

		while (walk.node >= end.node && (walk.node != end.node || walk.symbol < end.symbol) &&
		       frame_walk_next(&walk, &frame)) {
			if (!frame.nameless)
				*via = frame;
			found |= !frame.nameless;
		}
	}
	return found;
}
