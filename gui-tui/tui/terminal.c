#include "gui-tui/tui/terminal.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "common/base/memory.h"

enum { ESCAPE_DELAY_MS = 25, STATUS_NO_COMMAND = 127 };

static const int crash_signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS };
static const int ending_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,  SIGALRM,
	                              SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGVTALRM };

static SCREEN *screen;
static struct termios shell_modes;
static char reset_sequence[256];
static atomic_bool taken_over;

/* What endwin() does, in a way that is safe in a signal handler and on any thread. */
static void restore_at_once(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);

	/* In the background we are suspended, and the terminal is already the shell's. */
	if (!atomic_exchange(&taken_over, false) || (foreground > 0 && foreground != getpgrp()))
		return;
	if (write(STDOUT_FILENO, reset_sequence, strlen(reset_sequence)) >= 0)
		tcsetattr(STDIN_FILENO, TCSANOW, &shell_modes);
}

static void end_by_signal(int number)
{
	restore_at_once();
	raise(number);
}

static void end_for_lack_of_memory(void)
{
	restore_at_once();
	fputs("xtrack_tui: out of memory\n", stderr);
	_exit(2);
}

/* A signal that is ignored, as under nohup, stays so. */
static void catch_signals(const int *numbers, size_t count)
{
	struct sigaction action = { .sa_handler = end_by_signal, .sa_flags = SA_RESETHAND }, previous;

	for (size_t i = 0; i < count; i++)
		if (sigaction(numbers[i], NULL, &previous) == 0 && previous.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
}

void terminal_guard_thread(void)
{
	sigset_t crashes;

	sigemptyset(&crashes);
	for (size_t i = 0; i < LENGTH(crash_signals); i++)
		sigaddset(&crashes, crash_signals[i]);
	pthread_sigmask(SIG_UNBLOCK, &crashes, NULL);
}

static int add_to_reset_sequence(int byte)
{
	size_t length = strlen(reset_sequence);

	if (length + 1 < sizeof(reset_sequence))
		reset_sequence[length] = (char)byte;
	return byte;
}

/* From term.h, whose macros take over words such as `lines` and `columns`. */
extern int tputs(const char *text, int line_count, int (*put)(int));

static void learn_reset_sequence(void)
{
	static const char *const capabilities[] = { "sgr0", "op", "cnorm", "rmkx", "ll", "rmcup" };

	for (size_t i = 0; i < LENGTH(capabilities); i++)
		if (tigetstr(capabilities[i]))
			tputs(tigetstr(capabilities[i]), 1, add_to_reset_sequence);
}

bool terminal_open(struct xt_error *err)
{
	const char *type = getenv("TERM");

	setlocale(LC_CTYPE, "");
	tcgetattr(STDIN_FILENO, &shell_modes);
	/* Before curses, which would put its own handlers on some of them. It keeps suspend and resize. */
	catch_signals(crash_signals, LENGTH(crash_signals));
	catch_signals(ending_signals, LENGTH(ending_signals));
	memory_on_exhaustion(end_for_lack_of_memory);
	screen = newterm(NULL, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		terminal_close();
		return failure(err, "cannot draw on a terminal of type '%s'; set TERM, or use xtrack_print",
		               type ? type : "");
	}
	learn_reset_sequence();
	taken_over = true;
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return true;
}

void terminal_close(void)
{
	if (!screen)
		return;
	endwin();
	taken_over = false;
	delscreen(screen);
	screen = NULL;
}

int terminal_next_key(int wake_fd, int timeout_ms)
{
	struct pollfd sources[] = { { .fd = STDIN_FILENO, .events = POLLIN }, { .fd = wake_fd, .events = POLLIN } };
	int key = getch();

	if (key != ERR)
		return key;
	if (poll(sources, LENGTH(sources), timeout_ms) > 0 && sources[0].revents & (POLLHUP | POLLERR | POLLNVAL))
		return KEY_HUNG_UP;
	key = getch();
	return key == ERR ? KEY_NONE : key;
}

/* As system() does it: while the child runs, the keyboard's signals are for the child. Returns -1 on failure. */
static int run_in_foreground(char *const *words)
{
	static const int keyboard_signals[] = { SIGINT, SIGQUIT, SIGTSTP };
	struct sigaction saved[LENGTH(keyboard_signals)];
	posix_spawnattr_t attributes;
	sigset_t defaults;
	int status = -1;
	pid_t child;

	sigemptyset(&defaults);
	for (size_t i = 0; i < LENGTH(keyboard_signals); i++) {
		struct sigaction action = { .sa_handler = keyboard_signals[i] == SIGTSTP ? SIG_DFL : SIG_IGN };

		sigaction(keyboard_signals[i], &action, &saved[i]);
		sigaddset(&defaults, keyboard_signals[i]);
	}
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &defaults);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
	if (posix_spawn(&child, words[0], NULL, &attributes, words, environ) == 0)
		while (waitpid(child, &status, 0) < 0 && errno == EINTR)
			;
	posix_spawnattr_destroy(&attributes);
	for (size_t i = 0; i < LENGTH(keyboard_signals); i++)
		sigaction(keyboard_signals[i], &saved[i], NULL);
	return status;
}

bool terminal_edit(const char *path, uint32_t line, struct xt_error *err)
{
	/* The shell splits the editor's own words. The path, which comes from the trace, is only ever an argument. */
	char script[] = "eval \"exec ${EDITOR:-${VISUAL:-vi}}\" '\"$@\"'";
	char *position = xasprintf("+%u", MAX(line, 1)), *file = xasprintf("%s%s", *path == '/' ? "" : "./", path);

	endwin();
	taken_over = false;

	int status = run_in_foreground((char *[]){ "/bin/sh", "-c", script, "sh", position, file, NULL });

	taken_over = true;
	refresh();
	free(position);
	free(file);
	if (status == -1 || (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_NO_COMMAND))
		return failure(err, "The editor did not start. Set EDITOR to its command.");
	return status == 0 || failure(err, "The editor failed.");
}
