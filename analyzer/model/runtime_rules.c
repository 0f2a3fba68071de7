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

const char *runtime_use_advice(enum runtime_use use)
{
	switch (use) {
	case USE_ENVIRONMENT:
		return "glibc never frees a value that setenv() was given. For one that keeps changing, use putenv() "
		       "with a buffer of your own.";
	case USE_THREAD:
		return "Many threads were never joined or detached, or still ran at the end. Each also keeps its "
		       "stack, "
		       "which is not in the heap's figures.";
	case USE_LOADER:
		return "Many libraries were loaded and never closed with dlclose().";
	default:
		return NULL;
	}
}

/* Each must hold both with libc's debug symbols and with its exported names alone. */
static const struct runtime_rule libc_rules[] = {
	{ "IO_file_doallocate", USE_STDIO, PLACE_ANYWHERE, 0 },
	{ "IO_wfile_doallocate", USE_STDIO, PLACE_ANYWHERE, 0 },
	{ "IO_wdoallocbuf", USE_STDIO, PLACE_ANYWHERE, 0 },
	{ "IO_default_pbackfail", USE_PUSHBACK, PLACE_ANYWHERE, 0 },
	{ "gconv_find_transform", USE_CHARSETS, PLACE_ANYWHERE, 0 },
	{ "wcsmbs_load_conv", USE_CHARSETS, PLACE_ANYWHERE, 0 },
	{ "iconv_open", USE_CHARSETS, PLACE_ENTRY, 3 },
	{ "mb", USE_CHARSETS, PLACE_ENTRY, 2 },
	{ "wcrtomb", USE_CHARSETS, PLACE_ENTRY, 2 },
	{ "wctomb", USE_CHARSETS, PLACE_ENTRY, 2 },
	{ "wcstombs", USE_CHARSETS, PLACE_ENTRY, 2 },
	{ "wcsrtombs", USE_CHARSETS, PLACE_ENTRY, 2 },
	{ "wcsnrtombs", USE_CHARSETS, PLACE_ENTRY, 2 },
	{ "btowc", USE_CHARSETS, PLACE_ENTRY, 2 },
	{ "wctob", USE_CHARSETS, PLACE_ENTRY, 2 },
	{ "IO_fwide", USE_CHARSETS, PLACE_ENTRY, 0 },
	{ "fwide", USE_CHARSETS, PLACE_ENTRY, 0 },
	{ "setlocale", USE_LOCALE, PLACE_ENTRY, 0 },
	{ "newlocale", USE_LOCALE, PLACE_ENTRY, 2 },
	{ "dcigettext", USE_LOCALE, PLACE_ENTRY, 0 },
	{ "textdomain", USE_LOCALE, PLACE_ENTRY, 0 },
	{ "bindtextdomain", USE_LOCALE, PLACE_ENTRY, 0 },
	{ "bind_textdomain_codeset", USE_LOCALE, PLACE_ENTRY, 0 },
	{ "set_binding_values", USE_LOCALE, PLACE_ENTRY, 0 },
	{ "tz", USE_TIME_ZONE, PLACE_ANYWHERE, 0 },
	{ "localtime", USE_TIME_ZONE, PLACE_ENTRY, 0 },
	{ "gmtime", USE_TIME_ZONE, PLACE_ENTRY, 0 },
	{ "ctime", USE_TIME_ZONE, PLACE_ENTRY, 0 },
	{ "mktime", USE_TIME_ZONE, PLACE_ENTRY, 0 },
	{ "timelocal", USE_TIME_ZONE, PLACE_ENTRY, 0 },
	{ "timegm", USE_TIME_ZONE, PLACE_ENTRY, 0 },
	{ "strftime", USE_TIME_ZONE, PLACE_ENTRY, 0 },
	{ "wcsftime", USE_TIME_ZONE, PLACE_ENTRY, 0 },
	{ "nss_", USE_NAME_SERVICE, PLACE_ANYWHERE, 0 },
	{ "nscd_get_map", USE_NAME_SERVICE, PLACE_ANYWHERE, 0 },
	{ "resolv_", USE_RESOLVER, PLACE_ANYWHERE, 0 },
	{ "res_vinit", USE_RESOLVER, PLACE_ANYWHERE, 0 },
	{ "check_pf", USE_NAME_SERVICE, PLACE_ANYWHERE, 0 },
	{ "gaiconf_", USE_NAME_SERVICE, PLACE_ANYWHERE, 0 },
	{ "res_init", USE_RESOLVER, PLACE_ENTRY, 0 },
	{ "getpw", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "getgr", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "getsp", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "gethost", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "getnet", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "getserv", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "getproto", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "getnameinfo", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "getlogin", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "getut", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "initgroups", USE_NAME_SERVICE, PLACE_ENTRY, 0 },
	{ "dlopen", USE_LOADER, PLACE_ENTRY, 0 },
	{ "dlmopen", USE_LOADER, PLACE_ENTRY, 0 },
	{ "dlclose", USE_LOADER, PLACE_ENTRY, 0 },
	{ "dlsym", USE_THREAD_LOCAL, PLACE_ENTRY, 0 }, /* the thread's last error */
	{ "dlvsym", USE_THREAD_LOCAL, PLACE_ENTRY, 0 },
	{ "dlerror", USE_THREAD_LOCAL, PLACE_ENTRY, 0 },
	{ "pthread_setspecific", USE_THREAD_LOCAL, PLACE_ENTRY, 0 },
	{ "tss_set", USE_THREAD_LOCAL, PLACE_ENTRY, 0 },
	{ "cxa_thread_atexit", USE_THREAD_DESTRUCTORS, PLACE_ENTRY, 0 },
	{ "register_atfork", USE_HANDLERS, PLACE_ENTRY, 0 },
	{ "cxa_atexit", USE_HANDLERS, PLACE_ENTRY, 0 },
	{ "cxa_at_quick_exit", USE_HANDLERS, PLACE_ENTRY, 0 },
	{ "internal_atexit", USE_HANDLERS, PLACE_ENTRY, 0 },
	{ "on_exit", USE_HANDLERS, PLACE_ENTRY, 0 },
	{ "setenv", USE_ENVIRONMENT, PLACE_ENTRY, 0 },
	{ "putenv", USE_ENVIRONMENT, PLACE_ENTRY, 0 },
	{ "add_to_environ", USE_ENVIRONMENT, PLACE_ENTRY, 0 },
	{ "strerror", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "xpg_strerror", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "strsignal", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "ttyname", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "getmntent", USE_LIBC_STATE, PLACE_LAST_ENTRY, 0 },
	{ "getpass", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "getusershell", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "fcvt", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "aio_", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "lio_listio", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "register_printf_", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "syslog", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	{ "vsyslog", USE_LIBC_STATE, PLACE_ENTRY, 0 },
	/* These load translations and character sets on their way. */
	{ "printf", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "fprintf", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "sprintf", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "snprintf", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "vsnprintf", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "wprintf", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "fwprintf", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "swprintf", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "fputw", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "fgetw", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "putw", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "getw", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "perror", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "error", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "warn", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
	{ "getopt", USE_LIBC_STATE, PLACE_LAST_ENTRY, 3 },
};

/* All that an OpenMP runtime allocates is its own, but for what these return. */
static const struct runtime_rule openmp_rules[] = {
	{ "omp_alloc", USE_NONE, PLACE_ENTRY, 0 },        { "omp_aligned_", USE_NONE, PLACE_ENTRY, 0 },
	{ "omp_calloc", USE_NONE, PLACE_ENTRY, 0 },       { "omp_realloc", USE_NONE, PLACE_ENTRY, 0 },
	{ "omp_target_alloc", USE_NONE, PLACE_ENTRY, 0 }, { "omp_init_", USE_NONE, PLACE_ENTRY, 0 },
	{ "acc_malloc", USE_NONE, PLACE_ENTRY, 0 },       { "GOMP_alloc", USE_NONE, PLACE_ENTRY, 0 },
	{ "kmpc_alloc", USE_NONE, PLACE_ENTRY, 0 },       { "kmpc_aligned_", USE_NONE, PLACE_ENTRY, 0 },
	{ "kmpc_calloc", USE_NONE, PLACE_ENTRY, 0 },      { "kmpc_realloc", USE_NONE, PLACE_ENTRY, 0 },
	{ "kmpc_malloc", USE_NONE, PLACE_ENTRY, 0 },      { "kmp_malloc", USE_NONE, PLACE_ENTRY, 0 },
};

static const struct runtime_rule language_rules[] = {
	{ "GLOBAL__sub_I_eh_alloc", USE_EXCEPTIONS, PLACE_ANYWHERE, 0 },
	{ "Unwind_Find_FDE", USE_EXCEPTIONS, PLACE_ANYWHERE, 0 },
	{ "cxa_get_globals", USE_THREAD_LOCAL, PLACE_ANYWHERE, 0 },
	{ "std::ios_base::sync_with_stdio", USE_IOSTREAMS, PLACE_ANYWHERE, 0 },
	{ "std::ios_base::Init::", USE_IOSTREAMS, PLACE_ANYWHERE, 0 },
	{ "std::locale::name", USE_NONE, PLACE_ANYWHERE, 0 },
	{ "std::locale::", USE_CXX_LOCALE, PLACE_ANYWHERE, 0 },
	{ "std::__numpunct_cache", USE_CXX_LOCALE, PLACE_ANYWHERE, 0 },
	{ "std::__moneypunct_cache", USE_CXX_LOCALE, PLACE_ANYWHERE, 0 },
	{ "std::__use_cache", USE_CXX_LOCALE, PLACE_ANYWHERE, 0 },
	{ "std::num_put<", USE_CXX_LOCALE, PLACE_INNERMOST, 0 },
	{ "std::num_get<", USE_CXX_LOCALE, PLACE_INNERMOST, 0 },
	{ "std::money_put<", USE_CXX_LOCALE, PLACE_INNERMOST, 0 },
	{ "std::money_get<", USE_CXX_LOCALE, PLACE_INNERMOST, 0 },
	{ "gfortran_st_", USE_FORTRAN, PLACE_ANYWHERE, 0 },
	{ "gfortran_transfer_", USE_FORTRAN, PLACE_ANYWHERE, 0 },
	{ "gfortran_random_", USE_FORTRAN, PLACE_ANYWHERE, 0 },
	{ "gfortran_arandom_", USE_FORTRAN, PLACE_ANYWHERE, 0 },
	{ "std::io::stdio::std", USE_RUST, PLACE_ANYWHERE, 0 },
	{ "std::rt::init", USE_RUST, PLACE_ANYWHERE, 0 },
	{ "std::sys_common::rt::init", USE_RUST, PLACE_ANYWHERE, 0 },
	{ "std::sys::pal::unix::stack_overflow::", USE_RUST, PLACE_ANYWHERE, 0 },
	{ "std::thread::current::init_current", USE_THREAD_LOCAL, PLACE_ANYWHERE, 0 },
	{ "std::sys_common::thread_info::", USE_THREAD_LOCAL, PLACE_ANYWHERE, 0 },
	/* Rust keeps the debug information that it read for a backtrace. The names that it returns are the caller's. */
	{ "std::backtrace::", USE_NONE, PLACE_ANYWHERE, 0 },
	{ "std::backtrace_rs::symbolize::", USE_RUST, PLACE_ANYWHERE, 0 },
	{ "gimli::", USE_NONE, PLACE_PASSED, 0 },
	{ "addr2line::", USE_NONE, PLACE_PASSED, 0 },
};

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

	for (size_t i = 0; i < tables[table].count; i++)
		if (has_prefix(name, tables[table].rules[i].prefix))
			return &tables[table].rules[i];
	return NULL;
}
