/*
 * The built-in suppressions: blocks that the C, C++ and Rust runtimes keep for themselves. Only the frames between the
 * allocator and the first of anyone else's are judged, so what a constructor or callback leaks stays visible whatever
 * called it. Each rule must hold both with libc's debug symbols and with its exported names alone.
 */
#include <string.h>

#include "analyzer/model/function_name.h"
#include "analyzer/model/internals.h"

#define STDIO "stdio buffers"
#define LOADER "dynamic loader"
#define LOCALE "locale data"
#define TIME_ZONE "time zone data"
#define NAME_SERVICE "name service"
#define THREADS "thread and exit data"
#define EXCEPTIONS "C++ exception support"
#define LIBC_STATE "other libc state"
#define RUST "Rust runtime"

enum place {
	ANYWHERE,  /* among the runtime's frames */
	INNERMOST, /* no other named function is nearer to the allocator */
	ENTRY,     /* the libc function that the program called */
};

/* Names are prefixes, without the underscores and "GI_" that glibc puts before its aliases. */
static const struct rule {
	const char *prefix, *purpose;
	enum place place;
	unsigned min_depth; /* of libc frames: a shallower block is the result, which the caller must free */
} rules[] = {
	{ "IO_file_doallocate", STDIO, ANYWHERE, 0 },
	{ "IO_wfile_doallocate", STDIO, ANYWHERE, 0 },
	{ "IO_default_pbackfail", STDIO, ANYWHERE, 0 },
	{ "std::ios_base::sync_with_stdio", STDIO, ANYWHERE, 0 },
	{ "std::ios_base::Init::", STDIO, ANYWHERE, 0 },
	{ "std::io::stdio::std", RUST, ANYWHERE, 0 },
	{ "std::rt::init", RUST, ANYWHERE, 0 },
	{ "std::sys_common::rt::init", RUST, ANYWHERE, 0 },
	{ "std::sys::pal::unix::stack_overflow::", RUST, ANYWHERE, 0 },
	{ "GLOBAL__sub_I_eh_alloc", EXCEPTIONS, ANYWHERE, 0 },
	{ "Unwind_Find_FDE", EXCEPTIONS, ANYWHERE, 0 },
	{ "std::locale::", LOCALE, ANYWHERE, 0 },
	{ "std::__numpunct_cache", LOCALE, ANYWHERE, 0 },
	{ "std::__moneypunct_cache", LOCALE, ANYWHERE, 0 },
	{ "std::__use_cache", LOCALE, ANYWHERE, 0 },
	{ "std::num_put<", LOCALE, INNERMOST, 0 },
	{ "std::num_get<", LOCALE, INNERMOST, 0 },
	{ "gconv_find_transform", LOCALE, ANYWHERE, 0 },
	{ "wcsmbs_load_conv", LOCALE, ANYWHERE, 0 },
	{ "setlocale", LOCALE, ENTRY, 0 },
	{ "newlocale", LOCALE, ENTRY, 2 },
	{ "iconv_open", LOCALE, ENTRY, 3 },
	{ "dcigettext", LOCALE, ENTRY, 0 },
	{ "textdomain", LOCALE, ENTRY, 0 },
	{ "bindtextdomain", LOCALE, ENTRY, 0 },
	{ "bind_textdomain_codeset", LOCALE, ENTRY, 0 },
	{ "set_binding_values", LOCALE, ENTRY, 0 },
	{ "mb", LOCALE, ENTRY, 2 },
	{ "wcrtomb", LOCALE, ENTRY, 2 },
	{ "wctomb", LOCALE, ENTRY, 2 },
	{ "wcstombs", LOCALE, ENTRY, 2 },
	{ "wcsrtombs", LOCALE, ENTRY, 2 },
	{ "btowc", LOCALE, ENTRY, 2 },
	{ "wctob", LOCALE, ENTRY, 2 },
	{ "IO_fwide", LOCALE, ENTRY, 0 },
	{ "fwide", LOCALE, ENTRY, 0 },
	{ "tz", TIME_ZONE, ANYWHERE, 0 },
	{ "localtime", TIME_ZONE, ENTRY, 0 },
	{ "gmtime", TIME_ZONE, ENTRY, 0 },
	{ "ctime", TIME_ZONE, ENTRY, 0 },
	{ "mktime", TIME_ZONE, ENTRY, 0 },
	{ "timelocal", TIME_ZONE, ENTRY, 0 },
	{ "timegm", TIME_ZONE, ENTRY, 0 },
	{ "strftime", TIME_ZONE, ENTRY, 0 },
	{ "nss_", NAME_SERVICE, ANYWHERE, 0 },
	{ "nscd_get_map", NAME_SERVICE, ANYWHERE, 0 },
	{ "resolv_", NAME_SERVICE, ANYWHERE, 0 },
	{ "res_vinit", NAME_SERVICE, ANYWHERE, 0 },
	{ "check_pf", NAME_SERVICE, ANYWHERE, 0 },
	{ "getpw", NAME_SERVICE, ENTRY, 0 },
	{ "getgr", NAME_SERVICE, ENTRY, 0 },
	{ "getsp", NAME_SERVICE, ENTRY, 0 },
	{ "gethostby", NAME_SERVICE, ENTRY, 0 },
	{ "getserv", NAME_SERVICE, ENTRY, 0 },
	{ "getproto", NAME_SERVICE, ENTRY, 0 },
	{ "getnameinfo", NAME_SERVICE, ENTRY, 0 },
	{ "getlogin", NAME_SERVICE, ENTRY, 0 },
	{ "initgroups", NAME_SERVICE, ENTRY, 0 },
	{ "dlopen", LOADER, ENTRY, 0 },
	{ "dlmopen", LOADER, ENTRY, 0 },
	{ "dlsym", LOADER, ENTRY, 0 },
	{ "dlvsym", LOADER, ENTRY, 0 },
	{ "dlerror", LOADER, ENTRY, 0 },
	{ "pthread_create", THREADS, ENTRY, 0 },
	{ "pthread_setspecific", THREADS, ENTRY, 0 },
	{ "register_atfork", THREADS, ENTRY, 0 },
	{ "cxa_thread_atexit", THREADS, ENTRY, 0 },
	{ "cxa_atexit", THREADS, ENTRY, 0 },
	{ "internal_atexit", THREADS, ENTRY, 0 },
	{ "on_exit", THREADS, ENTRY, 0 },
	{ "strerror", LIBC_STATE, ENTRY, 0 },
	{ "strsignal", LIBC_STATE, ENTRY, 0 },
	{ "setenv", LIBC_STATE, ENTRY, 0 },
	{ "putenv", LIBC_STATE, ENTRY, 0 },
	{ "add_to_environ", LIBC_STATE, ENTRY, 0 },
	{ "ttyname", LIBC_STATE, ENTRY, 0 },
	{ "printf", LIBC_STATE, ENTRY, 0 },
	{ "fprintf", LIBC_STATE, ENTRY, 0 },
	{ "snprintf", LIBC_STATE, ENTRY, 0 },
	{ "wprintf", LIBC_STATE, ENTRY, 0 },
	{ "perror", LIBC_STATE, ENTRY, 0 },
	{ "syslog", LIBC_STATE, ENTRY, 0 },
};

static const char *without_alias_prefix(const char *function)
{
	const char *name = function_name_start(function);

	name += strspn(name, "_");
	if (starts_with(name, "GI_"))
		name += strlen("GI") + strspn(name + strlen("GI"), "_");
	return name;
}

/* The first rule for a function, looked up once per name. */
static const struct rule *rule_for(const struct report *report, name_id function)
{
	struct idmap *cache = &report->internals->runtime_rules;
	uint32_t number = idmap_get(cache, function);

	if (number == 0) {
		const char *name = without_alias_prefix(catalog_text(&report->profile.catalog, function));

		for (number = 1; number <= LENGTH(rules) && !starts_with(name, rules[number - 1].prefix);)
			number++;
		idmap_put(cache, function, number);
	}
	return number <= LENGTH(rules) ? &rules[number - 1] : NULL;
}

static enum module_kind module_at(const struct report *report, uint32_t stack)
{
	return report->internals->module_kinds[catalog_frame_of(&report->profile.catalog, stack)->module];
}

/* The real function, into which any others at that address were inlined; 0 if it has no name. */
static name_id function_at(const struct catalog *catalog, uint32_t stack)
{
	const struct frame *frame = catalog_frame_of(catalog, stack);

	return frame->symbol_count ? catalog->symbols.items[frame->first_symbol + frame->symbol_count - 1].function : 0;
}

static const char *purpose_by_function(const struct report *report, uint32_t stack)
{
	const struct catalog *catalog = &report->profile.catalog;
	bool innermost = true;

	for (; stack != 0 && module_at(report, stack) != MODULE_LOADER; stack = catalog->stacks.items[stack].parent) {
		const struct frame *frame = catalog_frame_of(catalog, stack);

		for (uint32_t i = 0; i < MAX(frame->symbol_count, 1); i++) {
			enum code_kind kind = frame_symbol_kind(report, frame - catalog->frames.items, i);
			name_id function =
				frame->symbol_count ? catalog->symbols.items[frame->first_symbol + i].function : 0;
			const struct rule *rule = rule_for(report, function);

			if (kind == CODE_OPERATOR_NEW)
				continue;
			if (is_users(kind))
				return NULL;
			if (kind != CODE_WRAPPER && rule &&
			    (rule->place == ANYWHERE || (rule->place == INNERMOST && innermost)))
				return rule->purpose;
			innermost &= function == 0;
		}
	}
	return NULL;
}

static const char *purpose_by_libc_entry(const struct report *report, uint32_t stack)
{
	const struct catalog *catalog = &report->profile.catalog;
	unsigned depth = 1;

	for (; module_at(report, catalog->stacks.items[stack].parent) == MODULE_LIBC; depth++)
		stack = catalog->stacks.items[stack].parent;

	name_id entry = function_at(catalog, stack);
	const struct rule *rule = rule_for(report, entry);

	/*
	 * An entry has no name when an exported function jumped to an internal one, as localtime() and gettext() do.
	 * Those of them that return a block, such as opendir() and vasprintf(), allocate it within two frames.
	 */
	if (!entry)
		return depth > 2 && catalog->stacks.items[stack].parent != 0 ? LIBC_STATE : NULL;
	return rule && rule->place == ENTRY && depth >= rule->min_depth ? rule->purpose : NULL;
}

const char *runtime_block_purpose(const struct report *report, uint32_t stack)
{
	const struct catalog *catalog = &report->profile.catalog;
	const char *function = catalog_text(catalog, function_at(catalog, stack)), *purpose;
	uint32_t caller = catalog->stacks.items[stack].parent;

	switch (module_at(report, stack)) {
	case MODULE_LOADER: /* unless a constructor ended in a jump to the allocator */
		return starts_with(function, "call_init") || strcmp(function, "_dl_init") == 0 ? NULL : LOADER;
	case MODULE_LIBC:
		purpose = purpose_by_libc_entry(report, stack);
		return purpose ? purpose : purpose_by_function(report, stack);
	case MODULE_CXX_RUNTIME: /* its own constructor makes the emergency pool */
		if (module_at(report, caller) == MODULE_LOADER && !starts_with(function, "operator new"))
			return EXCEPTIONS;
		return purpose_by_function(report, stack);
	default:
		return purpose_by_function(report, stack);
	}
}
