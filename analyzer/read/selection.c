#include "analyzer/read/selection.h"

#include <ctype.h>
#include <string.h>

enum verdict { VERDICT_PENDING, VERDICT_NO_MATCH, VERDICT_MATCH, VERDICT_ENTRY_POINT };

bool filter_splits_processes(const struct filter *filter)
{
	return filter->thread || filter->function || filter->from.set || filter->to.set || filter->min_size > 0 ||
	       filter->has_max_size;
}

bool filter_is_empty(const struct filter *filter)
{
	return !filter->process && !filter_splits_processes(filter);
}

static void append_flag(char **flags, const char *flag, const char *value)
{
	AUTO_FREE char *before = *flags;

	*flags = value ? xasprintf("%s%s%s %s", before, *before ? " " : "", flag, value) : xstrdup(before);
}

char *filter_as_flags(const struct filter *filter)
{
	char *flags = xstrdup("");

	append_flag(&flags, "--process", filter->process);
	append_flag(&flags, "--thread", filter->thread);
	if (filter->from.set)
		append_flag(&flags, "--from", filter->from.mark ?: format_duration(filter->from.ms).text);
	if (filter->to.set)
		append_flag(&flags, "--to", filter->to.mark ?: format_duration(filter->to.ms).text);
	if (filter->min_size)
		append_flag(&flags, "--min-size", format_bytes((int64_t)filter->min_size).text);
	if (filter->has_max_size)
		append_flag(&flags, "--max-size", format_bytes((int64_t)filter->max_size).text);
	append_flag(&flags, "--filter-bt-function", filter->function);
	return flags;
}

static bool is_number(const char *text, uint32_t value)
{
	char *end;

	return strtoull(text, &end, 10) == value && end != text && *end == '\0';
}

/* Whether the command begins with the name, as whole words, once any leading folders are left out. */
static bool names_program(const char *name, const char *command)
{
	size_t length = strlen(name);
	/* The path may hold spaces, but it ends before the first argument that is a path or an option. */
	const char *end = command + strlen(command);

	for (const char *space = command; (space = strchr(space, ' ')); space++)
		if (space < end && (!strchr("./", command[0]) || strchr("/.-", space[1])))
			end = space;
	for (const char *start = command; start < end; start++)
		if ((start == command || start[-1] == '/') && strncmp(start, name, length) == 0 &&
		    (start[length] == ' ' || start[length] == '\0'))
			return true;
	return false;
}

bool selection_has_process(const struct selection *selection, uint32_t id)
{
	const struct process *process = &selection->catalog->processes.items[id];
	const char *wanted = selection->filter->process;

	return !wanted || is_number(wanted, process->pid) || idmap_get(&selection->titled_processes, id) ||
	       names_program(wanted, catalog_text(selection->catalog, process->command));
}

bool selection_has_thread(const struct selection *selection, uint32_t id)
{
	enum { KERNEL_NAME_LENGTH = 15 };
	const struct thread *thread = &selection->catalog->threads.items[id];
	const char *wanted = selection->filter->thread;

	if (!selection_has_process(selection, thread->process))
		return false;
	return !wanted || is_number(wanted, thread->tid) ||
	       strncmp(wanted, catalog_text(selection->catalog, thread->name), KERNEL_NAME_LENGTH) == 0;
}

bool selection_has_size(const struct selection *selection, uint64_t size)
{
	const struct filter *filter = selection->filter;

	return size >= filter->min_size && (!filter->has_max_size || size <= filter->max_size);
}

static enum verdict judge_frame(struct selection *selection, uint32_t id)
{
	const struct catalog *catalog = selection->catalog;
	const struct frame *frame = &catalog->frames.items[id];

	vec_extend(&selection->frame_verdicts, catalog->frames.count);

	uint8_t *verdict = &selection->frame_verdicts.items[id];

	for (uint32_t i = 0; *verdict == VERDICT_PENDING && i < frame->symbol_count; i++) {
		const char *function = catalog_text(catalog, catalog->symbols.items[frame->first_symbol + i].function);

		if (strcmp(function, "main") == 0 && strcmp(selection->filter->function, "main") != 0)
			*verdict = VERDICT_ENTRY_POINT;
		else if (strstr(function, selection->filter->function))
			*verdict = VERDICT_MATCH;
	}
	if (*verdict == VERDICT_PENDING)
		*verdict = VERDICT_NO_MATCH;
	return *verdict;
}

bool selection_has_stack(struct selection *selection, uint32_t stack)
{
	if (!selection->filter->function)
		return true;
	if (selection->stack_verdicts.count == 0)
		vec_push(&selection->stack_verdicts, VERDICT_NO_MATCH);
	/* Parents come before their children, so one pass in order judges every stack. */
	while (selection->stack_verdicts.count <= stack) {
		struct stack_node node = selection->catalog->stacks.items[selection->stack_verdicts.count];
		enum verdict verdict = judge_frame(selection, node.frame);

		vec_push(&selection->stack_verdicts,
		         verdict == VERDICT_NO_MATCH ? selection->stack_verdicts.items[node.parent] : verdict);
	}
	return selection->stack_verdicts.items[stack] == VERDICT_MATCH;
}

/* Sets *passed to the number of marks up to and including the first of that name after `*passed`. */
static bool pass_mark(const struct catalog *catalog, const char *name, uint32_t *passed, const char *path,
                      struct xt_error *err)
{
	for (size_t i = *passed; i < catalog->marks.count; i++) {
		if (strcmp(catalog_text(catalog, catalog->marks.items[i].name), name) == 0) {
			*passed = i + 1;
			return true;
		}
	}
	error_set(err, "%s: '%s' is neither a time, such as 30s, nor a mark%s", path, name,
	          *passed ? " after that of --from" : " in this trace");
	*passed = UINT32_MAX;
	return false;
}

static bool resolve_times(struct selection *selection, const char *path, struct xt_error *err)
{
	const struct time_bound *from = &selection->filter->from, *to = &selection->filter->to;
	uint64_t tick_ms = selection->catalog->tick_ms;

	if (from->set && !from->mark)
		selection->from_tick = (from->ms + tick_ms / 2) / tick_ms;
	if (to->set && !to->mark)
		selection->to_tick = (to->ms + tick_ms / 2) / tick_ms;
	if (from->set && from->mark && !pass_mark(selection->catalog, from->mark, &selection->from_marks, path, err))
		return false;
	if (!to->set || !to->mark)
		return true;
	selection->to_marks = selection->from_marks;
	return pass_mark(selection->catalog, to->mark, &selection->to_marks, path, err);
}

bool selection_init(struct selection *selection, const struct catalog *catalog, const struct filter *filter,
                    const char *path, struct xt_error *err)
{
	bool has_process = !filter->process, has_thread = !filter->thread;

	*selection = (struct selection){
		.catalog = catalog,
		.filter = filter,
		.to_tick = UINT64_MAX,
		.to_marks = UINT32_MAX,
	};
	vec_for(seen, &catalog->observations)
		if (seen->kind == OBSERVED_TITLE && filter->process && *filter->process &&
		    strstr(catalog_text(catalog, seen->name), filter->process) &&
		    !isdigit((unsigned char)*filter->process))
			idmap_put(&selection->titled_processes, seen->process, 1);
	for (size_t process = 0; !has_process && process < catalog->processes.count; process++)
		has_process = selection_has_process(selection, process);
	for (size_t thread = 0; !has_thread && thread < catalog->threads.count; thread++)
		has_thread = selection_has_thread(selection, thread);
	bool has_times = resolve_times(selection, path, err);

	if (!has_process)
		return failure(err, "%s: no process has the pid or name '%s'; the report without --process lists them",
		               path, filter->process);
	if (!has_thread)
		return failure(err, "%s: no thread has the id or name '%s'; --threads lists them", path,
		               filter->thread);
	return has_times;
}

/* A filter goes by the block that was lost first. */
void selection_filter_leak_checks(struct selection *selection, struct profile *profile)
{
	struct catalog *catalog = &profile->catalog;

	vec_for(row, &catalog->leaks.lost) {
		uint64_t first = row->first_ms / catalog->tick_ms, last = row->last_ms / catalog->tick_ms;

		if (!selection_has_thread(selection, row->thread) || !selection_has_stack(selection, row->stack) ||
		    !selection_has_size(selection, row->size) || !selection_has_marks(selection, row->marks_passed) ||
		    last < selection->from_tick || first >= selection->to_tick)
			row->direct = row->indirect = (struct block_sum){ 0 };
		else if (!selection_has_tick(selection, first) || !selection_has_tick(selection, last))
			profile->splits_lost_row = true;
	}
}

void selection_destroy(struct selection *selection)
{
	vec_free(&selection->frame_verdicts);
	vec_free(&selection->stack_verdicts);
	idmap_destroy(&selection->titled_processes);
}
