#include "symbols/symboliser.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/protocol/limits.h"
#include "symbols/helper.h"
#include "symbols/wire.h"

enum {
	LOOKUP_FRAMES = 128, /* per message, so that a working helper is never silent for long */
	ROUND_FRAMES = 1 << 16,
	PATIENCE_MS = 30 * 1000,
	DOWNLOAD_PATIENCE_MS = 30 * 60 * 1000,
	LONGEST_GAP_MS = 1000, /* a longer time between pumps means that we were stopped, perhaps with the helper */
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

struct symboliser {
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
	VEC(name_id) names; /* by the helper's number */
	uint64_t checked_ms, silent_ms;
};

struct symboliser *symboliser_create(struct catalog *catalog, const struct symbol_search *search)
{
	struct symboliser *symboliser = xcalloc(1, sizeof(*symboliser));

	symboliser->catalog = catalog;
	symboliser->search = search;
	return symboliser;
}

static struct module_state *state_of(struct symboliser *symboliser, uint32_t module)
{
	vec_extend(&symboliser->modules, (size_t)module + 1);
	return &symboliser->modules.items[module];
}

static void give_up(struct symboliser *symboliser, const struct xt_error *cause)
{
	symboliser->failures = MOST_FAILURES;
	catalog_note(symboliser->catalog, NOTE_WARNING, "Function names are missing: %s.", cause->text);
}

static bool have_helper(struct symboliser *symboliser)
{
	struct xt_error err;

	if (symboliser->helper || symboliser->failures >= MOST_FAILURES)
		return symboliser->helper;
	symboliser->helper = helper_start(symboliser->search, &err);
	if (!symboliser->helper)
		give_up(symboliser, &err);
	symboliser->incoming.count = symboliser->names.count = 0;
	vec_push(&symboliser->names, 0);
	vec_for(state, &symboliser->modules)
		state->introduced = false;
	return symboliser->helper;
}

void symboliser_give_file(struct symboliser *symboliser, uint32_t module, int fd, int root_fd)
{
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && have_helper(symboliser)) {
		state_of(symboliser, module)->identity = file_identity(&status);
		helper_send_file(symboliser->helper, module, fd, root_fd);
	}
	if (fd >= 0)
		close(fd);
	if (root_fd >= 0)
		close(root_fd);
}

void symboliser_give_export(struct symboliser *symboliser, uint32_t module, uint64_t offset, uint64_t size,
                            const char *mangled_name)
{
	struct module_state *state = state_of(symboliser, module);

	buffer_varint(&state->exports, offset);
	buffer_varint(&state->exports, size);
	wire_put_text(&state->exports, mangled_name);
	state->introduced = false;
}

static void introduce(struct symboliser *symboliser, uint32_t id)
{
	const struct module *module = &symboliser->catalog->modules.items[id];
	struct module_state *state = state_of(symboliser, id);
	bool trust_path = !symboliser->search->needs_build_id && state->identity == 0 && state->exports.count == 0;
	buffer *out = &symboliser->outgoing;
	size_t begun = wire_begin(out, MESSAGE_MODULE);

	buffer_varint(out, id);
	buffer_varint(out, (trust_path ? MODULE_FLAG_TRUST_PATH : 0) |
	                           (state->effort == EFFORT_SKIP_DWARF ? MODULE_FLAG_SKIP_DWARF : 0) |
	                           (symboliser->search->debuginfod ? MODULE_FLAG_DEBUGINFOD : 0));
	buffer_varint(out, state->identity);
	wire_put_text(out, catalog_text(symboliser->catalog, module->path));
	wire_put_text(out, catalog_text(symboliser->catalog, module->build_id));
	buffer_bytes(out, state->exports.items, state->exports.count);
	wire_end(out, begun);
	state->introduced = true;
}

/* Where the lookup that starts with this question ends. */
static size_t lookup_end(const struct symboliser *symboliser, size_t first)
{
	const struct question *questions = symboliser->round.items;
	size_t end = first + 1, limit = MIN(first + LOOKUP_FRAMES, symboliser->round.count);

	while (end < limit && questions[end].module == questions[first].module)
		end++;
	return end;
}

static bool is_waiting(const struct symboliser *symboliser)
{
	return symboliser->answered < symboliser->round.count;
}

/* Queues the open questions of the round, or drops them if there is no helper to be had. */
static void ask(struct symboliser *symboliser)
{
	const struct question *questions = symboliser->round.items;
	buffer *out = &symboliser->outgoing;

	if (is_waiting(symboliser) && !have_helper(symboliser))
		symboliser->answered = symboliser->round.count;
	out->count = symboliser->sent_bytes = symboliser->silent_ms = 0;
	symboliser->checked_ms = monotonic_ms();
	for (size_t next = symboliser->answered; next < symboliser->round.count;) {
		uint32_t module = questions[next].module;

		if (!state_of(symboliser, module)->introduced)
			introduce(symboliser, module);

		size_t begun = wire_begin(out, MESSAGE_LOOKUP);

		buffer_varint(out, module);
		for (size_t end = lookup_end(symboliser, next); next < end; next++)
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

static void begin_round(struct symboliser *symboliser)
{
	const struct catalog *catalog = symboliser->catalog;

	symboliser->round.count = symboliser->answered = 0;
	symboliser->round_end = MIN(catalog->frames.count, symboliser->final + ROUND_FRAMES);
	for (size_t id = symboliser->final; id < symboliser->round_end; id++) {
		const struct frame *frame = &catalog->frames.items[id];

		if (frame->module != 0 && state_of(symboliser, frame->module)->effort != EFFORT_NONE &&
		    worth_of_frame(catalog, id) < WORTH_FUNCTION + WORTH_LINE)
			vec_push(&symboliser->round, (struct question){ frame->offset, frame->module, id });
	}
	vec_sort(&symboliser->round, compare_questions);
	ask(symboliser);
}

static name_id read_name(const struct symboliser *symboliser, struct cursor *in)
{
	return symboliser->names.items[cursor_below(in, symboliser->names.count)];
}

static void store_symbols(struct symboliser *symboliser, uint32_t frame, struct cursor *in)
{
	struct symbol symbols[LIMIT_INLINED_FRAMES];
	size_t count = cursor_below(in, LIMIT_INLINED_FRAMES + 1);

	for (size_t i = 0; i < count; i++) {
		symbols[i].function = read_name(symboliser, in);
		symbols[i].file = read_name(symboliser, in);
		symbols[i].line = cursor_varint(in);
	}
	if (!in->failed && worth(symbols, count) > worth_of_frame(symboliser->catalog, frame))
		catalog_set_symbols(symboliser->catalog, frame, symbols, count);
}

static void store_answer(struct symboliser *symboliser, struct cursor *in)
{
	const struct question *questions = symboliser->round.items;
	struct module *module = &symboliser->catalog->modules.items[questions[symboliser->answered].module];
	enum module_detail detail = cursor_below(in, MODULE_LINES + 1);
	size_t end = lookup_end(symboliser, symboliser->answered);

	module->detail = MAX(module->detail, detail);
	for (size_t i = symboliser->answered; i < end; i++)
		store_symbols(symboliser, questions[i].frame, in);
	if (!in->failed)
		symboliser->answered = end;
}

static bool handle(struct symboliser *symboliser, struct cursor *in)
{
	uint64_t kind = cursor_varint(in);

	if (kind == MESSAGE_NAME && cursor_left(in) <= LIMIT_NAME_BYTES + VARINT_MAX_BYTES)
		vec_push(&symboliser->names, names_intern(&symboliser->catalog->names, wire_text(in)));
	else if (kind == MESSAGE_NOTE)
		catalog_note(symboliser->catalog, NOTE_WARNING, "%s", wire_text(in));
	else if (kind == MESSAGE_ANSWER && is_waiting(symboliser))
		store_answer(symboliser, in);
	else
		return false;
	return !in->failed;
}

/* Sends and receives what can be without waiting. Returns false if the helper is gone or talks nonsense. */
static bool exchange(struct symboliser *symboliser)
{
	int socket = helper_socket(symboliser->helper);
	size_t unsent = symboliser->outgoing.count - symboliser->sent_bytes;

	if (unsent > 0) {
		ssize_t sent = send(socket, symboliser->outgoing.items + symboliser->sent_bytes, unsent,
		                    MSG_DONTWAIT | MSG_NOSIGNAL);

		symboliser->sent_bytes += MAX(sent, 0);
	}
	while (is_waiting(symboliser)) {
		ssize_t received = wire_receive(socket, &symboliser->incoming, MSG_DONTWAIT);

		if (received <= 0)
			return received < 0 && (errno == EAGAIN || errno == EINTR);

		struct cursor in = cursor_over(symboliser->incoming.items, symboliser->incoming.count), message;

		while (wire_next(&in, &message))
			if (!handle(symboliser, &message))
				return false;
		wire_keep_rest(&symboliser->incoming, &in);
		symboliser->silent_ms = 0;
	}
	return true;
}

static bool has_stalled(struct symboliser *symboliser)
{
	const struct symbol_search *search = symboliser->search;
	uint64_t now = monotonic_ms();
	bool stalled = symboliser->silent_ms > (search->patience_ms
	                                                ?: search->debuginfod ? DOWNLOAD_PATIENCE_MS
	                                                                      : PATIENCE_MS);

	/* The time since the last pump counts only from the next one: the helper may have been waiting for us. */
	symboliser->silent_ms += MIN(now - symboliser->checked_ms, (uint64_t)LONGEST_GAP_MS);
	symboliser->checked_ms = now;
	return stalled && is_waiting(symboliser);
}

static void blame_module(struct symboliser *symboliser, bool stalled, const char *cause)
{
	const struct question *questions = symboliser->round.items;
	uint32_t module = questions[symboliser->answered].module;
	struct module_state *state = state_of(symboliser, module);
	struct catalog *catalog = symboliser->catalog;

	state->effort = stalled ? EFFORT_NONE : state->effort + 1;
	catalog_note(catalog, NOTE_WARNING, "%s are missing in %s: %s while reading it.",
	             state->effort == EFFORT_NONE ? "Function names" : "Source lines",
	             catalog_text(catalog, catalog->modules.items[module].path), cause);
	while (state->effort == EFFORT_NONE && is_waiting(symboliser) &&
	       questions[symboliser->answered].module == module)
		symboliser->answered++;
}

static void replace_helper(struct symboliser *symboliser, bool stalled)
{
	struct xt_error ending;
	bool ran = helper_stop(symboliser->helper, &ending);

	symboliser->helper = NULL;
	if (stalled)
		error_set(&ending, "xtrack_symbols stalled");
	if (!ran || ++symboliser->failures >= MOST_FAILURES)
		give_up(symboliser, &ending);
	else if (is_waiting(symboliser) && symboliser->sent_bytes > 0) /* else it was dead before we asked */
		blame_module(symboliser, stalled, ending.text);
	ask(symboliser);
}

size_t symboliser_pump(struct symboliser *symboliser)
{
	for (;;) {
		if (!is_waiting(symboliser)) {
			symboliser->final = symboliser->round_end;
			if (symboliser->final == symboliser->catalog->frames.count)
				return symboliser->final;
			begin_round(symboliser);
		} else if (!exchange(symboliser)) {
			replace_helper(symboliser, false);
		} else if (has_stalled(symboliser)) {
			replace_helper(symboliser, true);
		} else if (is_waiting(symboliser)) {
			return symboliser->final;
		}
	}
}

void symboliser_finish(struct symboliser *symboliser)
{
	while (symboliser_pump(symboliser) < symboliser->catalog->frames.count) {
		bool unsent = symboliser->sent_bytes < symboliser->outgoing.count;
		struct pollfd ready = { .fd = helper_socket(symboliser->helper),
			                .events = POLLIN | (unsent ? POLLOUT : 0) };

		poll(&ready, 1, POLL_MS);
	}
}

void symboliser_destroy(struct symboliser *symboliser)
{
	struct xt_error ending;

	if (!symboliser)
		return;
	if (symboliser->helper)
		helper_stop(symboliser->helper, &ending);
	vec_for(state, &symboliser->modules)
		vec_free(&state->exports);
	vec_free(&symboliser->modules);
	vec_free(&symboliser->round);
	vec_free(&symboliser->outgoing);
	vec_free(&symboliser->incoming);
	vec_free(&symboliser->names);
	free(symboliser);
}
