/* xtrack_serve: serves a growing or rotating trace to pprof, Prometheus and browsers. */
#include <malloc.h>
#include <signal.h>
#include <string.h>

#include "analyzer/cli/report_flags.h"
#include "common/base/complain.h"
#include "tools/serve/http.h"

enum { STATUS_FAILED = 2, DEFAULT_SITES = 20, MAX_SITES = 1000 };

struct command_line {
	struct pages pages;
	const char *address;
	bool help, version;
};

#define FIELD(name) offsetof(struct command_line, name)

static const struct flag flags[] = {
	{ "listen", 'l', &flag_text, FIELD(address), "ADDRESS:PORT", "where to listen (default 127.0.0.1:6060)" },
	{ "sites", 'n', &flag_count, FIELD(pages.site_limit), "N", "sites in /metrics (default 20)" },
	{ "alloc-fn", 0, &flag_list, FIELD(pages.options.alloc_functions), "PATTERN",
	  "look through this malloc wrapper (repeatable)" },
	{ "own-code", 0, &flag_list, FIELD(pages.options.own_code), "PATTERN",
	  "your source paths or modules (repeatable)" },
	{ "file", 'f', &flag_list, FIELD(pages.options.traces), "TRACE", NULL },
	{ "help", 'h', &flag_switch, FIELD(help), NULL, "show this help" },
	{ "version", 'v', &flag_switch, FIELD(version), NULL, "show the version" },
};

static bool check(const struct command_line *line, struct xt_error *err)
{
	if (line->help || line->version)
		return true;
	if (line->pages.options.traces.count != 1)
		return failure(err, "name one trace; for a rotating set, that is the NAME that xtrack -o was given");
	return line->pages.site_limit <= MAX_SITES || failure(err, "--sites is at most %d", MAX_SITES);
}

/* The trace may appear later, as when both start together. Each new problem is said once. */
static void follow_until(const sigset_t *endings, struct pages *pages)
{
	struct xt_error err, said = { "" };

	do {
		if (pages_catch_up(pages, &err))
			err.text[0] = '\0';
		if (strcmp(err.text, said.text) != 0)
			complain(err.text[0] ? "waiting for the trace: %s" : "the trace is there%s", err.text);
		said = err;
	} while (sigtimedwait(endings, NULL, &(struct timespec){ .tv_nsec = 250000000 }) < 0);
}

static bool serve(struct command_line *line, struct xt_error *err)
{
	struct http_server server;
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	signal(SIGPIPE, SIG_IGN);
	/* Else each connection's thread would keep an arena as large as a report. */
	mallopt(M_ARENA_MAX, 1);
	pages_open(&line->pages);
	bool has_started = http_start(&server, &line->pages, line->address, err);

	if (has_started) {
		complain("serving %s at %s%s", line->pages.follower.name, server.url,
		         server.is_loopback ? "" : ", without a password, to all who can reach that");
		follow_until(&endings, &line->pages);
		http_stop(&server);
	}
	pages_close(&line->pages);
	return has_started;
}

int main(int argc, char **argv)
{
	static struct command_line line = { .pages.site_limit = DEFAULT_SITES, .address = "127.0.0.1:6060" };
	struct flag_group group = { "Options", flags, LENGTH(flags), &line };
	struct xt_error err;
	bool is_done = flags_parse(&group, 1, "file", argc, argv, &err) && check(&line, &err);

	if (is_done && line.help) {
		puts("Usage: xtrack_serve [OPTIONS] TRACE\n\n"
		     "Follows a trace or a rotating set, and serves /debug/pprof/heap, /debug/pprof/allocs, /metrics "
		     "and the\n"
		     "report at /.");
		flags_print_help(stdout, &group, 1);
	} else if (is_done && line.version) {
		puts("xtrack_serve " XTRACK_VERSION);
	} else if (!is_done || !serve(&line, &err)) {
		complain("%s", err.text);
		is_done = false;
	}
	report_options_destroy(&line.pages.options);
	return is_done && finish_stdout() ? 0 : STATUS_FAILED;
}
