#include "symbols/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/bytes.h"
#include "common/protocol/limits.h"
#include "symbols/demanglers.h"
#include "symbols/shorten.h"

enum {
	/* libiberty's own limit turns away every symbol over 1 KB, so the guard below takes its place. */
	OPTIONS = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
	MOST_STACK_SYMBOL_BYTES = 32 << 10, /* the C++ demangler takes 72 bytes of stack for each */
	MOST_SYMBOL_BYTES = 1 << 20,
	MOST_OUTPUT_BYTES = 1 << 20,
	MOST_CPU_US = 100 * 1000,
	MOST_HARMLESS_D_REFERENCES = 8,
	MOST_HARMLESS_D_BYTES = 2048,
	MOST_STACK_BYTES = 8 << 20,
	SIGNAL_STACK_BYTES = 64 << 10,
};

typedef bool demangler(const char *symbol, buffer *out);

static sigjmp_buf escape;
static volatile sig_atomic_t is_guarding;

static void on_excess(int number)
{
	if (is_guarding)
		siglongjmp(escape, 1);
	if (number == SIGSEGV)
		signal(number, SIG_DFL);
}

void demangling_start(void)
{
	static char signal_stack[SIGNAL_STACK_BYTES];
	const struct sigaction action = { .sa_handler = on_excess, .sa_flags = SA_ONSTACK | SA_NODEFER | SA_RESTART };
	struct rlimit stack;

	if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur > MOST_STACK_BYTES)
		setrlimit(RLIMIT_STACK, &(struct rlimit){ MOST_STACK_BYTES, stack.rlim_max });
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGVTALRM, &action, NULL);
}

static void set_cpu_timer(long microseconds)
{
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = microseconds }, NULL);
}

/*
 * Back references let a short symbol stand for an endless name, and libiberty may spin or recurse on one without
 * printing anything. So it is abandoned when it runs out of time, stack or room.
 */
static bool guarded(demangler *demangle, const char *symbol, buffer *out)
{
	volatile bool done = false;

	out->count = 0;
	if (sigsetjmp(escape, false) == 0) {
		is_guarding = true;
		set_cpu_timer(MOST_CPU_US);
		done = demangle(symbol, out);
	}
	is_guarding = false;
	set_cpu_timer(0);
	return done && out->count > 0;
}

static void collect(const char *text, size_t length, void *context)
{
	buffer *out = context;

	if (length >= out->capacity - out->count)
		siglongjmp(escape, 1);
	buffer_bytes(out, text, length);
}

static bool demangle_rust(const char *symbol, buffer *out)
{
	return rust_demangle_callback(symbol, OPTIONS, collect, out);
}

static bool demangle_cxx(const char *symbol, buffer *out)
{
	return strlen(symbol) <= MOST_STACK_SYMBOL_BYTES &&
	       cplus_demangle_v3_callback(symbol, OPTIONS | DMGL_PARAMS, collect, out);
}

/* Puts `gap` in the place of all template arguments and parameters. */
static void prune(struct demangle_component *part, struct demangle_component *gap)
{
	for (; part; part = part->u.s_binary.left) {
		switch (part->type) {
		case DEMANGLE_COMPONENT_TEMPLATE:
			part->u.s_binary.right = gap;
			break;
		case DEMANGLE_COMPONENT_TYPED_NAME:
			part->u.s_binary.right->u.s_binary.left = NULL; /* the return type */
			part->u.s_binary.right->u.s_binary.right = gap;
			break;
		case DEMANGLE_COMPONENT_QUAL_NAME:
		case DEMANGLE_COMPONENT_LOCAL_NAME:
			prune(part->u.s_binary.right, gap);
			break;
		case DEMANGLE_COMPONENT_LAMBDA:
			part->u.s_unary_num.sub = gap;
			return;
		case DEMANGLE_COMPONENT_TAGGED_NAME:
		case DEMANGLE_COMPONENT_CONST_THIS:
			break;
		default:
			return;
		}
	}
}

/* For a name that is too large to print. It leaves its memory behind, so run it apart. */
static bool outline_cxx(const char *symbol, buffer *out)
{
	void *memory;
	struct demangle_component gap = { .type = DEMANGLE_COMPONENT_NAME, .u.s_name = { "...", 3 } };
	struct demangle_component *name = cplus_demangle_v3_components(symbol, OPTIONS, &memory);

	if (!name)
		return false;
	prune(name, &gap);
	if (!cplus_demangle_print_callback(OPTIONS, name, collect, out))
		return false;
	collect("(...)", strlen("(...)"), out);
	return true;
}

/* The D demangler calls these two. libiberty's own come in one object with an xcalloc() that clashes with ours. */
void *xmalloc(size_t size)
{
	return xreallocarray(NULL, size, 1);
}

void *xrealloc(void *block, size_t size)
{
	return xreallocarray(block, size, 1);
}

static bool demangle_d(const char *symbol, buffer *out)
{
	AUTO_FREE char *name = dlang_demangle(symbol, OPTIONS);

	if (name)
		buffer_bytes(out, name, MIN(strlen(name), (size_t)MOST_OUTPUT_BYTES));
	return name != NULL;
}

/* A demangler that calls malloc can be abandoned only in a process of its own. */
static bool guarded_apart(demangler *demangle, const char *symbol, buffer *out)
{
	int ends[2];

	out->count = 0;

	if (pipe(ends) != 0)
		return false;

	pid_t child = fork();

	if (child == 0)
		_exit(!guarded(demangle, symbol, out) || write(ends[1], out->items, out->count) < 0);
	close(ends[1]);
	for (ssize_t got; (got = read(ends[0], out->items + out->count, out->capacity - out->count)) > 0;)
		out->count += got;
	close(ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return out->count > 0;
}

static bool is_harmless_d(const char *symbol)
{
	size_t references = 0, length = 0;

	for (; symbol[length]; length++)
		references += symbol[length] == 'Q';
	return references <= MOST_HARMLESS_D_REFERENCES && length <= MOST_HARMLESS_D_BYTES;
}

static bool demangle_any(const char *symbol, buffer *out)
{
	size_t length = strlen(symbol);
	const size_t rust_hash_bytes = strlen("17h0123456789abcdefE");
	bool may_be_rust = symbol[1] == 'R' ||
	                   (length > rust_hash_bytes && strncmp(symbol + length - rust_hash_bytes, "17h", 3) == 0);

	out->count = 0;
	if (length > MOST_SYMBOL_BYTES)
		return false;
	if (symbol[1] == 'D')
		return is_harmless_d(symbol) ? demangle_d(symbol, out) : guarded_apart(demangle_d, symbol, out);
	if (may_be_rust && guarded(demangle_rust, symbol, out))
		return true;
	return symbol[1] == 'Z' && (guarded(demangle_cxx, symbol, out) || guarded_apart(outline_cxx, symbol, out));
}

bool is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R' || symbol[1] == 'D');
}

/* Compilers name the parts and copies of a function by adding these. */
static bool is_clone_suffix(const char *text)
{
	static const char *const words[] = { "__part", "__uniq",     "cfi",      "cold", "constprop",  "isra",
		                             "llvm",   "localalias", "lto_priv", "part", "specialized" };
	size_t length = strcspn(text, ".");

	for (size_t i = 0; i < LENGTH(words); i++)
		if (strlen(words[i]) == length && memcmp(text, words[i], length) == 0)
			return true;
	return false;
}

static bool is_number(const char *text)
{
	return *text && text[strspn(text, "0123456789")] == '\0';
}

/* A number alone marks a copy in "grow.1", but a closure in Go's "main.run.func1.2". */
static bool is_suffix(const char *symbol, const char *dot)
{
	if (!is_number(dot + 1))
		return is_clone_suffix(dot + 1);

	const char *previous = memrchr(symbol, '.', dot - symbol);

	return !previous || is_mangled(symbol) || is_clone_suffix(previous + 1);
}

static void drop_suffixes(char *symbol)
{
	symbol[strcspn(symbol, "@")] = '\0';
	for (char *dot = symbol + strlen(symbol);
	     (dot = memrchr(symbol, '.', dot - symbol)) && dot > symbol && is_suffix(symbol, dot);)
		*dot = '\0';
}

char *readable_name(const char *symbol)
{
	static buffer text;
	char *name = xstrdup(symbol);

	drop_suffixes(name);
	vec_reserve(&text, MOST_OUTPUT_BYTES + 1);
	if (is_mangled(name) && demangle_any(name, &text)) {
		free(name);
		name = xasprintf("%.*s", (int)text.count, (const char *)text.items);
	}
	shorten_name(name, LIMIT_NAME_BYTES);
	return name;
}
