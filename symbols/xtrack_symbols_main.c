/* The symbolizer's helper process. symbols/wire.h describes what it is told and what it answers. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/safe_open.h"
#include "common/protocol/older_systems.h"
#include "symbols/demangle.h"
#include "symbols/file_receiver.h"
#include "symbols/function_start.h"
#include "symbols/module_cache.h"
#include "symbols/shorten.h"
#include "symbols/wire.h"

static struct symbol_search search;
static struct module_cache cache;
static buffer outgoing, notes;
static struct idmap name_numbers; /* by the hash of the text as the file has it */

static void put_text(buffer *out, enum message_kind kind, const char *text)
{
	size_t begun = wire_begin(out, kind);

	wire_put_text(out, text);
	wire_end(out, begun);
}

static void add_note(const char *text)
{
	put_text(&notes, MESSAGE_NOTE, text);
}

/* Each name is demangled and sent once. */
static uint32_t number_of(const char *text, bool is_function)
{
	if (!text || !*text)
		return 0;

	uint64_t key = hash_bytes(is_function ? UINT32_MAX : 0, text, strlen(text));
	uint32_t number = idmap_get(&name_numbers, key);

	if (number == 0) {
		AUTO_FREE char *name = is_function ? readable_name(text) : xstrdup(text);

		shorten_name(name, LIMIT_NAME_BYTES);
		put_text(&outgoing, MESSAGE_NAME, name);
		number = name_numbers.count + 1;
		idmap_put(&name_numbers, key, number);
	}
	return number;
}

static void learn_module(struct cursor *in)
{
	struct known_module *module = module_cache_get(&cache, cursor_below(in, LIMIT_TABLE_ENTRIES));
	struct module_origin *origin = &module->origin;

	module_cache_close(&cache, module);
	free(origin->path);
	free(origin->build_id);
	origin->search = &search;
	origin->note = add_note;
	origin->flags = cursor_varint(in);
	origin->identity = cursor_varint(in);
	origin->path = xstrdup(cursor_string(in));
	origin->build_id = xstrdup(cursor_string(in));
	module->exports.count = 0;
	buffer_bytes(&module->exports, in->next, cursor_left(in));
}

static void send_twins(const struct module_reader *reader, uint64_t offset, const char *function)
{
	static struct idmap sent;
	AUTO_FREE word_list twins = { 0 };

	if (function)
		function_table_list_twins(&reader->functions, offset, function, &twins);
	vec_for(twin, &twins) {
		uint64_t first = number_of(function, true), second = number_of(*twin, true);
		size_t known = sent.count;

		if (idmap_number(&sent, first << 32 | second) <= known)
			continue;

		size_t begun = wire_begin(&outgoing, MESSAGE_TWIN);

		buffer_numbers(&outgoing, first, second);
		wire_end(&outgoing, begun);
	}
}

/* Without a reader, nothing is known of any offset. */
static void write_answer(buffer *answer, struct module_reader *reader, struct cursor offsets)
{
	static struct place places[LIMIT_INLINED_FRAMES];

	answer->count = 0;

	size_t begun = wire_begin(answer, MESSAGE_ANSWER);

	buffer_varint(answer, reader ? reader->detail : MODULE_NO_NAMES);
	while (cursor_left(&offsets) > 0) {
		uint64_t offset = cursor_varint(&offsets);
		size_t count = reader ? module_reader_find(reader, offset, places) : 0;

		buffer_varint(answer, count);
		if (count > 0)
			send_twins(reader, offset, places[count - 1].function);
		else
			buffer_varint(answer, reader && reader->files.binary
			                              ? distance_into_function(reader->files.binary, offset)
			                              : 0);
		for (size_t i = 0; i < count; i++) {
			buffer_varint(answer, number_of(places[i].function, true));
			buffer_varint(answer, number_of(places[i].file, false));
			buffer_varint(answer, places[i].line);
		}
	}
	wire_end(answer, begun);
}

static void read_module(uint32_t id, struct known_module *module, buffer *answer, struct cursor offsets)
{
	struct module_origin *origin = &module->origin;

	if (!module->reader)
		file_receiver_take_file(id, &origin->given);
	origin->root_fd = file_receiver_open_root(id);
	module_cache_use(&cache, module);
	write_answer(answer, module->reader, offsets);
	close_if_open(&origin->root_fd);

	bool is_stale = module_reader_is_stale(module->reader);

	module->has_changed = pins_met_truncation() || is_stale;
	if (module->has_changed) {
		notes.count = 0; /* what else seemed wrong with the file follows from this */
		origin_note(origin, "Function names are missing in %s: the file changed while it was being read.",
		            origin->path);
		module_cache_close(&cache, module);
	}
}

static bool look_up(struct cursor *in)
{
	static buffer answer;
	uint32_t id = cursor_below(in, cache.modules.count);
	struct known_module *module = module_cache_get(&cache, id);

	if (in->failed || !module->origin.path)
		return false;
	if (!module->has_changed)
		read_module(id, module, &answer, *in);
	if (module->has_changed)
		write_answer(&answer, NULL, *in);
	buffer_bytes(&outgoing, notes.items, notes.count);
	buffer_bytes(&outgoing, answer.items, answer.count);
	notes.count = 0;
	return true;
}

/* Every answer leaves at once, so that after a crash the symbolizer knows which module was at fault. */
static bool flush(void)
{
	for (size_t done = 0; done < outgoing.count;) {
		ssize_t sent = send(STDOUT_FILENO, outgoing.items + done, outgoing.count - done, MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return false;
		done += MAX(sent, 0);
	}
	outgoing.count = 0;
	return true;
}

static bool serve(void)
{
	static buffer incoming;

	for (ssize_t received; (received = wire_receive(STDOUT_FILENO, &incoming, 0)) != 0;) {
		struct cursor in = cursor_over(incoming.items, incoming.count), message;

		if (received < 0 && errno != EINTR)
			return false;
		while (wire_next(&in, &message)) {
			if (cursor_varint(&message) == MESSAGE_MODULE)
				learn_module(&message);
			else if (!look_up(&message) || !flush())
				return false;
		}
		wire_keep_rest(&incoming, &in);
	}
	return true;
}

static void end_for_lack_of_memory(void)
{
	_exit(HELPER_EXIT_NO_MEMORY);
}

int main(int argc, char **argv)
{
	if (argc != ARGUMENT_COUNT) {
		fputs("xtrack_symbols is started by xtrack and xtrack_print; it is not for direct use.\n", stderr);
		return 2;
	}
	search = (struct symbol_search){ .sysroot = argv[ARGUMENT_SYSROOT],
		                         .debug_paths = argv[ARGUMENT_DEBUG_PATHS],
		                         .extra_paths = argv[ARGUMENT_EXTRA_PATHS] };
	/* It keeps none of its caller's files open, and no file that is opened later may take the place of stderr. */
	close_descriptors_from(STDERR_FILENO);
	if (open("/dev/null", O_WRONLY) < 0)
		open("/", O_PATH);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	mallopt(M_ARENA_MAX, 1); /* another arena would take 64 MB of address space */
	memory_on_exhaustion(end_for_lack_of_memory);
	pins_survive_truncation();
	demangling_start();
	return file_receiver_start(STDIN_FILENO) && serve() ? 0 : 1;
}
