#include "recorder/trace_commands.h"

#include <string.h>
#include <unistd.h>

#include "common/base/install_paths.h"
#include "common/base/memory.h"
#include "common/protocol/affix.h"

typedef VEC(char *) argument_list;

bool trace_commands_has_trace(char *const *words)
{
	return !words[1] && (ends_with(words[0], ".zst") || ends_with(words[0], ".gz")) &&
	       access(words[0], R_OK) == 0 && access(words[0], X_OK) != 0;
}

static void run(const char *program, argument_list *words, struct xt_error *err)
{
	AUTO_FREE char *path = installed_path(program);

	words->items[0] = path;
	vec_push(words, NULL);
	execv(path, words->items);
	error_set(err, "cannot run %s: %m", path);
	vec_free(words);
}

void trace_commands_analyze(char **words, struct xt_error *err)
{
	argument_list command = { 0 };

	vec_extend(&command, 1);
	while (*words)
		vec_push(&command, *words++);
	run(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? "bin/xtrack_tui" : "bin/xtrack_print", &command, err);
}

void trace_commands_interpret(char **words, struct xt_error *err)
{
	const char *trace = words[0], *list_option = NULL;
	bool is_raw = ends_with(trace, ".raw.zst");
	int stem = (int)strlen(trace) - (is_raw                     ? (int)strlen(".raw.zst")
	                                 : ends_with(trace, ".zst") ? (int)strlen(".zst")
	                                                            : 0);
	AUTO_FREE char *output = xasprintf("%.*s%s.zst", stem, trace, is_raw ? "" : ".symbols");
	argument_list command = { 0 };

	vec_extend(&command, 1);
	vec_push(&command, *words++);
	vec_push(&command, "--symbolize");
	vec_push(&command, output);
	/* heaptrack lets several folders follow one option, where xtrack_print wants the option again. */
	for (; *words; words++) {
		if ((*words)[0] == '-')
			list_option = ends_with(*words, "-paths") ? *words : NULL;
		else if (list_option && words[-1] != list_option)
			vec_push(&command, (char *)list_option);
		vec_push(&command, *words);
	}
	run("bin/xtrack_print", &command, err);
}
