#include "analyzer/model/runtime_rules.h"

#include <string.h>

#include "analyzer/read/function_name.h"

/* docs/reading-reports.md lists these limits. */
const struct use_terms use_terms[USE_COUNT] = {
	[USE_STDIO] = { "stdio buffers", LIMIT_CALLS, 3, 0 }, /* the standard streams */
	[USE_PUSHBACK] = { "stdio buffers", LIMIT_CALLS, 1, 0 },
	[USE_IOSTREAMS] = { "stdio buffers", LIMIT_NONE, 0, 0 },
	[USE_LOADER] = { "dynamic loader", LIMIT_CALLS, 64, 1000000 },
	[USE_LOCALE] = { "locale data", LIMIT_CALLS, 1024, 0 },
	[USE_CXX_LOCALE] = { "locale data", LIMIT_CALLS, 128, 0 },
	[USE_CHARSETS] = { "locale data", LIMIT_NONE, 0, 0 },
	[USE_CONVERSION] = { "locale data", LIMIT_CALLS, 16, 0 },
	[USE_TIME_ZONE] = { "time zone data", LIMIT_CALLS, 256, 0 }, /* tzdata has about 200 abbreviations */
	[USE_NAME_SERVICE] = { "name service", LIMIT_CALLS, 256, 0 },
	[USE_RESOLVER] = { "name service", LIMIT_CALLS, 256, 64000 }, /* one array lists every open res_state */
	[USE_ENVIRONMENT] = { "environment", LIMIT_CALLS, 64, 64000 },
	[USE_THREAD] = { "thread and exit data", LIMIT_THREADS_MADE, 0, 0 },
	[USE_THREAD_LOCAL] = { "thread and exit data", LIMIT_THREADS_OWN, 0, 0 },
	[USE_THREAD_DESTRUCTORS] = { "thread and exit data", LIMIT_THREADS_OWN, 0, 128000 },
	[USE_HANDLERS] = { "thread and exit data", LIMIT_CALLS, 64, 64000 },
	[USE_EXCEPTIONS] = { "C++ exception support", LIMIT_NONE, 0, 0 },
	[USE_LIBC_STATE] = { "other libc state", LIMIT_CALLS, 256, 0 },
	[USE_OPENMP] = { "OpenMP runtime", LIMIT_CALLS, 4096, 0 },
	[USE_FORTRAN] = { "Fortran runtime", LIMIT_CALLS, 256, 0 },
	[USE_RUST] = { "Rust runtime", LIMIT_NONE, 0, 0 },
};

const char *const use_advice[USE_COUNT] = {
	[USE_ENVIRONMENT] = ("glibc never frees a value that setenv() was given. For one that keeps changing, use "
	                     "putenv() with a buffer of your own."),
	[USE_THREAD] = ("Many threads were never joined or detached, or still ran at the end. Each also keeps its "
	                "stack, which is not in the heap's figures."),
	[USE_LOADER] = "Many libraries were loaded and never closed with dlclose().",
};

/* clang-format off */
/* Each must hold both with libc's debug symbols and with its exported names alone. */
static const struct runtime_rule libc_rules[] = {
	{ USE_STDIO, PLACE_ANYWHERE, 0, { "IO_file_doallocate", "IO_wfile_doallocate", "IO_wdoallocbuf" } },
	{ USE_PUSHBACK, PLACE_ANYWHERE, 0, { "IO_default_pbackfail" } },
	{ USE_CHARSETS, PLACE_ANYWHERE, 0, { "gconv_find_transform", "wcsmbs_load_conv" } },
	{ USE_CHARSETS, PLACE_ENTRY, 3, { "iconv_open" } },
	{ USE_CHARSETS, PLACE_ENTRY, 2,
	  { "mb", "wcrtomb", "wctomb", "wcstombs", "wcsrtombs", "wcsnrtombs", "btowc", "wctob" } },
	{ USE_CHARSETS, PLACE_ENTRY, 0, { "IO_fwide", "fwide" } },
	{ USE_LOCALE, PLACE_ENTRY, 0, { "setlocale" } },
	{ USE_LOCALE, PLACE_ENTRY, 2, { "newlocale" } },
	{ USE_LOCALE, PLACE_ENTRY, 0,
	  { "dcigettext", "textdomain", "bindtextdomain", "bind_textdomain_codeset", "set_binding_values" } },
	{ USE_TIME_ZONE, PLACE_ANYWHERE, 0, { "tz" } },
	{ USE_TIME_ZONE, PLACE_ENTRY, 0,
	  { "localtime", "gmtime", "ctime", "mktime", "timelocal", "timegm", "strftime", "wcsftime" } },
	{ USE_NAME_SERVICE, PLACE_ANYWHERE, 0, { "nss_", "nscd_get_map" } },
	{ USE_RESOLVER, PLACE_ANYWHERE, 0, { "resolv_", "res_vinit" } },
	{ USE_NAME_SERVICE, PLACE_ANYWHERE, 0, { "check_pf", "gaiconf_" } },
	{ USE_RESOLVER, PLACE_ENTRY, 0, { "res_init" } },
	{ USE_NAME_SERVICE, PLACE_ENTRY, 0,
	  { "getpw", "getgr", "getsp", "gethost", "getnet", "getserv", "getproto", "getnameinfo", "getlogin", "getut",
	    "initgroups" } },
	{ USE_LOADER, PLACE_ENTRY, 0, { "dlopen", "dlmopen", "dlclose" } },
	{ USE_THREAD_LOCAL, PLACE_ENTRY, 0, { "dlsym", "dlvsym", "dlerror" } }, /* the thread's last error */
	{ USE_THREAD_LOCAL, PLACE_ENTRY, 0, { "pthread_setspecific", "tss_set" } },
	{ USE_THREAD_DESTRUCTORS, PLACE_ENTRY, 0, { "cxa_thread_atexit" } },
	{ USE_HANDLERS, PLACE_ENTRY, 0,
	  { "register_atfork", "cxa_atexit", "cxa_at_quick_exit", "internal_atexit", "on_exit" } },
	{ USE_ENVIRONMENT, PLACE_ENTRY, 0, { "setenv", "putenv", "add_to_environ" } },
	{ USE_LIBC_STATE, PLACE_ENTRY, 0, { "strerror", "xpg_strerror", "strsignal", "ttyname" } },
	{ USE_LIBC_STATE, PLACE_LAST_ENTRY, 0, { "getmntent" } },
	{ USE_LIBC_STATE, PLACE_ENTRY, 0,
	  { "getpass", "getusershell", "fcvt", "aio_", "lio_listio", "register_printf_", "syslog", "vsyslog" } },
	/* These load translations and character sets on their way. */
	{ USE_LIBC_STATE, PLACE_LAST_ENTRY, 3,
	  { "printf", "fprintf", "sprintf", "snprintf", "vsnprintf", "wprintf", "fwprintf", "swprintf", "fputw",
	    "fgetw", "putw", "getw", "perror", "error", "warn", "getopt" } },
};

/* All that an OpenMP runtime allocates is its own, but for what these return. */
static const struct runtime_rule openmp_rules[] = {
	{ USE_NONE, PLACE_ENTRY, 0,
	  { "omp_alloc", "omp_aligned_", "omp_calloc", "omp_realloc", "omp_target_alloc", "omp_init_", "acc_malloc",
	    "GOMP_alloc", "kmpc_alloc", "kmpc_aligned_", "kmpc_calloc", "kmpc_realloc", "kmpc_malloc", "kmp_malloc" } },
};

static const struct runtime_rule language_rules[] = {
	{ USE_EXCEPTIONS, PLACE_ANYWHERE, 0, { "GLOBAL__sub_I_eh_alloc", "Unwind_Find_FDE" } },
	{ USE_THREAD_LOCAL, PLACE_ANYWHERE, 0, { "cxa_get_globals" } },
	{ USE_IOSTREAMS, PLACE_ANYWHERE, 0, { "std::ios_base::sync_with_stdio", "std::ios_base::Init::" } },
	{ USE_NONE, PLACE_ANYWHERE, 0, { "std::locale::name" } },
	{ USE_CXX_LOCALE, PLACE_ANYWHERE, 0,
	  { "std::locale::", "std::__numpunct_cache", "std::__moneypunct_cache", "std::__use_cache" } },
	{ USE_CXX_LOCALE, PLACE_INNERMOST, 0,
	  { "std::num_put<", "std::num_get<", "std::money_put<", "std::money_get<" } },
	{ USE_FORTRAN, PLACE_ANYWHERE, 0,
	  { "gfortran_st_", "gfortran_transfer_", "gfortran_random_", "gfortran_arandom_" } },
	{ USE_RUST, PLACE_ANYWHERE, 0,
	  { "std::io::stdio::std", "std::rt::init", "std::sys_common::rt::init", "std::sys::pal::unix::stack_overflow::"
	    } },
	{ USE_THREAD_LOCAL, PLACE_ANYWHERE, 0,
	  { "std::thread::current::init_current", "std::sys_common::thread_info::" } },
	/* Rust keeps the debug information that it read for a backtrace. The names that it returns are the caller's. */
	{ USE_NONE, PLACE_ANYWHERE, 0, { "std::backtrace::" } },
	{ USE_RUST, PLACE_ANYWHERE, 0, { "std::backtrace_rs::symbolize::" } },
	{ USE_NONE, PLACE_PASSED, 0, { "gimli::", "addr2line::" } },
};
/* clang-format on */

/* Without the underscores and "GI_" of glibc's aliases, and the '<' of a Rust method. */
static const char *without_decoration(const char *function)
{
	const char *name = function_name_start(function);

	name += strspn(name, "_<");
	if (starts_with(name, "GI_"))
		name += strlen("GI") + strspn(name + strlen("GI"), "_");
	return name;
}

/* The standard library's inline namespaces do not count. */
static bool has_prefix(const char *name, const char *prefix)
{
	static const char *const namespaces[] = { "std::__1::", "std::__cxx11::" };

	for (size_t i = 0; i < LENGTH(namespaces); i++)
		if (starts_with(name, namespaces[i]))
			return starts_with(prefix, "std::") &&
			       starts_with(name + strlen(namespaces[i]), prefix + strlen("std::"));
	return starts_with(name, prefix);
}

const struct runtime_rule *runtime_rule_for(enum rule_table table, const char *function)
{
	static const struct {
		const struct runtime_rule *rules;
		size_t count;
	} tables[RULES_COUNT] = {
		[RULES_LIBC] = { libc_rules, LENGTH(libc_rules) },
		[RULES_OPENMP] = { openmp_rules, LENGTH(openmp_rules) },
		[RULES_LANGUAGES] = { language_rules, LENGTH(language_rules) },
	};
	const char *name = without_decoration(function);

	for (const struct runtime_rule *rule = tables[table].rules; rule < tables[table].rules + tables[table].count;
	     rule++)
		for (size_t i = 0; i < MAX_RULE_PREFIXES && rule->prefixes[i]; i++)
			if (has_prefix(name, rule->prefixes[i]))
				return rule;
	return NULL;
}
