#include "symbols/symbolizer.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/safe_open.h"
#include "common/protocol/limits.h"
#include "symbols/helper.h"
#include "symbols/wire.h"

enum {
	LOOKUP_FRAMES = 128, /* per message, so that a working helper is never silent for long */
	ROUND_FRAMES = 1 << 16,
	PATIENCE_MS = 30 * 1000,
	DOWNLOAD_PATIENCE_MS = 30 * 60 * 1000,
	LONGEST_GAP_MS = 1000, /* a longer time between polls means that we were stopped, perhaps with the helper */
	POLL_MS = 100,
	MOST_FAILURES = 16,
};

/* Each failure of the helper moves the module that it was reading down this list. */
enum effort { EFFORT_FULL, EFFORT_SKIP_DWARF, EFFORT_NONE };

struct module_state {
	buffer exports;    /* as in MESSAGE_MODULE */
	uint64_t identity; /* of the file that was given, or 0 */
	enum effort effort;
	bool introduced; /* to the present helper */
};

struct question {
	uint64_t offset;
	uint32_t module, frame;
};

struct symbolizer {
	struct catalog *catalog;
	const struct symbol_search *search;
	VEC(struct module_state) modules;

	/* Frames are asked for in rounds, sorted by address. This round has those from `final` up to `round_end`. */
	VEC(struct question) round;
	size_t final, round_end, answered;

	struct helper *helper;
	unsigned failures;
	buffer outgoing, incoming;
	size_t sent_bytes;
	struct names texts; /* by the helper's number */
	VEC(name_id) names; /* the same in the catalog; 0 until it is used there */
	uint64_t checked_ms, silent_ms;
};

struct symbolizer *symbolizer_create(struct catalog *catalog, const struct symbol_search *search)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

	symbolizer->catalog = catalog;
	symbolizer->search = search;
	return symbolizer;
}

static struct module_state *state_of(struct symbolizer *symbolizer, uint32_t module)
{
	vec_extend(&symbolizer->modules, (size_t)module + 1);
	return &symbolizer->modules.items[module];
}

static void give_up(struct symbolizer *symbolizer, const struct xt_error *cause)
{
	symbolizer->failures = MOST_FAILURES;
	catalog_note(symbolizer->catalog, NOTE_WARNING, "Function names are missing: %s.", cause->text);
}

static bool have_helper(struct symbolizer *symbolizer)
{
	struct xt_error err;

	if (symbolizer->helper || symbolizer->failures >= MOST_FAILURES)
		return symbolizer->helper;
	symbolizer->helper = helper_start(symbolizer->search, &err);
	if (!symbolizer->helper)
		give_up(symbolizer, &err);
	symbolizer->incoming.count = symbolizer->names.count = 0;
	names_destroy(&symbolizer->texts);
	vec_for(state, &symbolizer->modules)
		state->introduced = false;
	return symbolizer->helper;
}

void symbolizer_give_file(struct symbolizer *symbolizer, uint32_t module, int fd, int root_fd)
{
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && have_helper(symbolizer)) {
		state_of(symbolizer, module)->identity = file_identity(&status);
		helper_send_file(symbolizer->helper, module, fd, root_fd);
	}
	close_if_open(&fd);
	close_if_open(&root_fd);
}

void symbolizer_give_export(struct symbolizer *symbolizer, uint32_t module, uint64_t offset, uint64_t size,
                            const char *mangled_name)
{
	struct module_state *state = state_of(symbolizer, module);

	buffer_varint(&state->exports, offset);
	buffer_varint(&state->exports, size);
	wire_put_text(&state->exports, mangled_name);
	state->introduced = false;
}

static void introduce(struct symbolizer *symbolizer, uint32_t id)
{
	const struct module *module = &symbolizer->catalog->modules.items[id];
	struct module_state *state = state_of(symbolizer, id);
	bool trust_path = !symbolizer->search->needs_build_id && state->identity == 0 && state->exports.count == 0;
	buffer *out = &symbolizer->outgoing;
	size_t begun = wire_begin(out, MESSAGE_MODULE);

	buffer_varint(out, id);
	buffer_varint(out, (trust_path ? MODULE_FLAG_TRUST_PATH : 0) |
	                           (state->effort == EFFORT_SKIP_DWARF ? MODULE_FLAG_SKIP_DWARF : 0) |
	                           (symbolizer->search->debuginfod ? MODULE_FLAG_DEBUGINFOD : 0));
	buffer_varint(out, state->identity);
	wire_put_text(out, catalog_text(symbolizer->catalog, module->path));
	wire_put_text(out, catalog_text(symbolizer->catalog, module->build_id));
	buffer_bytes(out, state->exports.items, state->exports.count);
	wire_end(out, begun);
	state->introduced = true;
}

/* Where the lookup that starts with this question ends. */
static size_t lookup_end(const struct symbolizer *symbolizer, size_t first)
{
	const struct question *questions = symbolizer->round.items;
	size_t end = first + 1, limit = MIN(first + LOOKUP_FRAMES, symbolizer->round.count);

	while (end < limit && questions[end].module == questions[first].module)
		end++;
	return end;
}

static bool is_waiting(const struct symbolizer *symbolizer)
{
	return symbolizer->answered < symbolizer->round.count;
}

/* Queues the open questions of the round, or drops them if no helper can be started. */
static void ask(struct symbolizer *symbolizer)
{
	const struct question *questions = symbolizer->round.items;
	buffer *out = &symbolizer->outgoing;

	if (is_waiting(symbolizer) && !have_helper(symbolizer))
		symbolizer->answered = symbolizer->round.count;
	out->count = symbolizer->sent_bytes = symbolizer->silent_ms = 0;
	symbolizer->checked_ms = monotonic_ms();
	for (size_t next = symbolizer->answered; next < symbolizer->round.count;) {
		uint32_t module = questions[next].module;

		if (!state_of(symbolizer, module)->introduced)
			introduce(symbolizer, module);

		size_t begun = wire_begin(out, MESSAGE_LOOKUP);

		buffer_varint(out, module);
		for (size_t end = lookup_end(symbolizer, next); next < end; next++)
			buffer_varint(out, questions[next].offset);
		wire_end(out, begun);
	}
}

enum { WORTH_LINE = 1, WORTH_FUNCTION = 2 };

static int worth(const struct symbol *symbols, size_t count)
{
	if (count == 0)
		return 0;
	return (symbols[count - 1].function ? WORTH_FUNCTION : 0) + (symbols[0].file ? WORTH_LINE : 0);
}

static int worth_of_frame(const struct catalog *catalog, uint32_t id)
{
	const struct frame *frame = &catalog->frames.items[id];

	return frame->symbol_count ? worth(&catalog->symbols.items[frame->first_symbol], frame->symbol_count) : 0;
}

static int compare_questions(const void *left, const void *right)
{
	const struct question *a = left, *b = right;

	return COMPARE(a->module, b->module) ?: COMPARE(a->offset, b->offset);
}

static void begin_round(struct symbolizer *symbolizer)
{
	const struct catalog *catalog = symbolizer->catalog;

	symbolizer->round.count = symbolizer->answered = 0;
	symbolizer->round_end = MIN(catalog->frames.count, symbolizer->final + ROUND_FRAMES);
	for (size_t id = symbolizer->final; id < symbolizer->round_end; id++) {
		const struct frame *frame = &catalog->frames.items[id];

		if (frame->module != 0 && state_of(symbolizer, frame->module)->effort != EFFORT_NONE &&
		    worth_of_frame(catalog, id) < WORTH_FUNCTION + WORTH_LINE)
			vec_push(&symbolizer->round, (struct question){ frame->offset, frame->module, id });
	}
	vec_sort(&symbolizer->round, compare_questions);
	ask(symbolizer);
}

static name_id read_name(struct symbolizer *symbolizer, struct cursor *in)
{
	size_t number = cursor_below(in, names_count(&symbolizer->texts));

	vec_extend(&symbolizer->names, number + 1);
	name_id *name = &symbolizer->names.items[number];

	return *name = *name ?: names_intern(&symbolizer->catalog->names, names_text(&symbolizer->texts, number));
}

static void store_name(struct symbolizer *symbolizer, const char *text)
{
	names_append(&symbolizer->texts, text, strlen(text));
}

static void store_symbols(struct symbolizer *symbolizer, uint32_t frame, struct cursor *in)
{
	struct symbol symbols[LIMIT_INLINED_FRAMES];
	size_t count = cursor_below(in, LIMIT_INLINED_FRAMES + 1);

	if (count == 0)
		symbolizer->catalog->frames.items[frame].into_function =
			cursor_below(in, UINT32_MAX) ?: symbolizer->catalog->frames.items[frame].into_function;
	for (size_t i = 0; i < count; i++) {
		symbols[i].function = read_name(symbolizer, in);
		symbols[i].file = read_name(symbolizer, in);
		symbols[i].line = cursor_varint(in);
	}
	if (!in->failed && worth(symbols, count) > worth_of_frame(symbolizer->catalog, frame))
		catalog_set_symbols(symbolizer->catalog, frame, symbols, count);
}

static void store_answer(struct symbolizer *symbolizer, struct cursor *in)
{
	const struct question *questions = symbolizer->round.items;
	struct module *module = &symbolizer->catalog->modules.items[questions[symbolizer->answered].module];
	enum module_detail detail = cursor_below(in, MODULE_LINES + 1);
	size_t end = lookup_end(symbolizer, symbolizer->answered);

	module->detail = MAX(module->detail, detail);
	for (size_t i = symbolizer->answered; i < end; i++)
		store_symbols(symbolizer, questions[i].frame, in);
	if (!in->failed)
		symbolizer->answered = end;
}

/* A constructor has two symbols for one name. */
static void store_twin(struct symbolizer *symbolizer, struct cursor *in)
{
	struct observation twin = { OBSERVED_TWIN, .name = read_name(symbolizer, in) };

	twin.other_name = read_name(symbolizer, in);
	if (!in->failed && twin.name != twin.other_name && symbolizer->catalog->processes.count > 0)
		vec_push(&symbolizer->catalog->observations, twin);
}

static bool handle(struct symbolizer *symbolizer, struct cursor *in)
{
	uint64_t kind = cursor_varint(in);

	if (kind == MESSAGE_NAME && cursor_left(in) <= LIMIT_NAME_BYTES + 1)
		store_name(symbolizer, cursor_string(in));
	else if (kind == MESSAGE_NOTE)
		catalog_note(symbolizer->catalog, NOTE_WARNING, "%s", cursor_string(in));
	else if (kind == MESSAGE_TWIN)
		store_twin(symbolizer, in);
	else if (kind == MESSAGE_ANSWER && is_waiting(symbolizer))
		store_answer(symbolizer, in);
	else
		return false;
	return !in->failed;
}

/* Sends and receives what can be without waiting. Returns false if the helper is gone or sent a malformed message. */
static bool exchange(struct symbolizer *symbolizer)
{
	int socket = helper_socket(symbolizer->helper);
	size_t unsent = symbolizer->outgoing.count - symbolizer->sent_bytes;

	if (unsent > 0) {
		ssize_t sent = send(socket, symbolizer->outgoing.items + symbolizer->sent_bytes, unsent,
		                    MSG_DONTWAIT | MSG_NOSIGNAL);

		symbolizer->sent_bytes += MAX(sent, 0);
	}
	while (is_waiting(symbolizer)) {
		ssize_t received = wire_receive(socket, &symbolizer->incoming, MSG_DONTWAIT);

		if (received <= 0)
			return received < 0 && (errno == EAGAIN || errno == EINTR);

		struct cursor in = cursor_over(symbolizer->incoming.items, symbolizer->incoming.count), message;

		while (wire_next(&in, &message))
			if (!handle(symbolizer, &message))
				return false;
		wire_keep_rest(&symbolizer->incoming, &in);
		symbolizer->silent_ms = 0;
	}
	return true;
}

static bool has_stalled(struct symbolizer *symbolizer)
{
	const struct symbol_search *search = symbolizer->search;
	uint64_t now = monotonic_ms();
	bool stalled = symbolizer->silent_ms > (search->patience_ms
	                                                ?: search->debuginfod ? DOWNLOAD_PATIENCE_MS
	                                                                      : PATIENCE_MS);

	/* The time since the last poll counts only from the next one: the helper may have been waiting for us. */
	symbolizer->silent_ms += MIN(now - symbolizer->checked_ms, (uint64_t)LONGEST_GAP_MS);
	symbolizer->checked_ms = now;
	return stalled && is_waiting(symbolizer);
}

static void blame_module(struct symbolizer *symbolizer, bool stalled, const char *cause)
{
	const struct question *questions = symbolizer->round.items;
	uint32_t module = questions[symbolizer->answered].module;
	struct module_state *state = state_of(symbolizer, module);
	struct catalog *catalog = symbolizer->catalog;

	state->effort = stalled ? EFFORT_NONE : state->effort + 1;
	catalog_note(catalog, NOTE_WARNING, "%s are missing in %s: %s while reading it.",
	             state->effort == EFFORT_NONE ? "Function names" : "Source lines",
	             catalog_text(catalog, catalog->modules.items[module].path), cause);
	while (state->effort == EFFORT_NONE && is_waiting(symbolizer) &&
	       questions[symbolizer->answered].module == module)
		symbolizer->answered++;
}

static void replace_helper(struct symbolizer *symbolizer, bool stalled)
{
	struct xt_error ending;
	bool ran = helper_stop(symbolizer->helper, &ending);

	symbolizer->helper = NULL;
	if (stalled)
		error_set(&ending, "xtrack_symbols stalled");
	if (!ran || ++symbolizer->failures >= MOST_FAILURES)
		give_up(symbolizer, &ending);
	else if (is_waiting(symbolizer) && symbolizer->sent_bytes > 0) /* else it was dead before we asked */
		blame_module(symbolizer, stalled, ending.text);
	ask(symbolizer);
}

size_t symbolizer_poll(struct symbolizer *symbolizer)
{
	for (;;) {
		if (!is_waiting(symbolizer)) {
			symbolizer->final = symbolizer->round_end;
			if (symbolizer->final == symbolizer->catalog->frames.count)
				return symbolizer->final;
			begin_round(symbolizer);
		} else if (!exchange(symbolizer)) {
			replace_helper(symbolizer, false);
		} else if (has_stalled(symbolizer)) {
			replace_helper(symbolizer, true);
		} else if (is_waiting(symbolizer)) {
			return symbolizer->final;
		}
	}
}

void symbolizer_finish(struct symbolizer *symbolizer)
{
	while (symbolizer_poll(symbolizer) < symbolizer->catalog->frames.count) {
		bool unsent = symbolizer->sent_bytes < symbolizer->outgoing.count;
		struct pollfd ready = { .fd = helper_socket(symbolizer->helper),
			                .events = POLLIN | (unsent ? POLLOUT : 0) };

		poll(&ready, 1, POLL_MS);
	}
}

void symbolizer_restart(struct symbolizer *symbolizer)
{
	symbolizer->names.count = 0;
	symbolizer->final = symbolizer->round_end = symbolizer->catalog->frames.count;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	struct xt_error ending;

	if (!symbolizer)
		return;
	if (symbolizer->helper)
		helper_stop(symbolizer->helper, &ending);
	vec_for(state, &symbolizer->modules)
		vec_free(&state->exports);
	vec_free(&symbolizer->modules);
	vec_free(&symbolizer->round);
	vec_free(&symbolizer->outgoing);
	vec_free(&symbolizer->incoming);
	vec_free(&symbolizer->names);
	names_destroy(&symbolizer->texts);
	free(symbolizer);
}
