#include "analyzer/model/known_code.h"

#include <fnmatch.h>
#include <string.h>

#include "analyzer/read/function_name.h"

/* Each name ends at a parameter list or suffix, unless it ends in '*'. */
static const char *const wrappers[] = {
	"malloc",           "calloc",           "realloc",
	"reallocarray",     "memalign",         "posix_memalign",
	"aligned_alloc",    "valloc",           "xmalloc",
	"xcalloc",          "xrealloc",         "xzalloc",
	"xmallocz",         "xnmalloc",         "xnrealloc",
	"x2realloc",        "x2nrealloc",       "xpalloc",
	"ximalloc",         "xreallocarray",    "xstrdup",
	"xstrndup",         "xmemdup",          "xasprintf",
	"xvasprintf",       "zmalloc",          "zcalloc",
	"zrealloc",         "zstrdup",          "zmalloc_usable",
	"zcalloc_usable",   "zrealloc_usable",  "ztrymalloc*",
	"ztrycalloc*",      "ztryrealloc*",     "g_malloc*",
	"g_realloc*",       "g_try_malloc*",    "g_try_realloc*",
	"g_slice_alloc*",   "g_strdup*",        "g_strndup",
	"g_memdup*",        "PyMem_*",          "_PyMem_*",
	"PyObject_Malloc",  "PyObject_Calloc",  "PyObject_Realloc",
	"_PyObject_Malloc", "_PyObject_Calloc", "_PyObject_Realloc",
	"CRYPTO_malloc",    "CRYPTO_zalloc",    "CRYPTO_realloc",
	"CRYPTO_strdup",    "av_malloc*",       "av_calloc",
	"av_realloc*",      "ruby_xmalloc*",    "ruby_xcalloc",
	"ruby_xrealloc*",   "moz_xmalloc",      "QArrayData::allocate",
	"__rust_alloc*",    "__rust_realloc",   "__rdl_*",
	"__rg_*",           "__rustc::__r*",
};

static const char *const startup_functions[] = { "__libc_start_*", "std::rt::lang_start*", "runtime.goexit*",
	                                         "runtime.main" };

/* What a runtime links into the program's own modules. Any other function is told by its module. */
static const char *const library_functions[] = {
	"std::*",
	"__gnu_cxx::*",
	"__cxxabiv1::*",
	"__cxa_*",
	"__gthread_*",
	"execute_native_thread_routine",
	"_GLOBAL__sub_I_eh_alloc*",
	"_Unwind_*",
	"_gfortran*",
	"__libc_csu_init",
	"_cgo_*",
	"runtime.cgocall*",
	"runtime.asmcgocall*",
};

static const char *const rust_crates[] = { "alloc::", "core::", "std::", "hashbrown::" };

static const char *const library_folders[] = {
	"/usr/include/", "/include/c++/",      "library/alloc/src/", "library/core/src/", "library/std/src/",
	"/hashbrown-",   "/vendor/hashbrown/", "/libstdc++-v3/",     "/libcxx/src/",      "/libcxxabi/src/",
};

#define HEX_4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"

/* Before glibc 2.34, a file has the version in its name. Python's wheels add a hash. */
static const struct {
	const char *stem;
	enum module_kind kind;
} runtime_libraries[] = {
	{ "libc", MODULE_LIBC },
	{ "libpthread", MODULE_LIBC },
	{ "libdl", MODULE_LIBC },
	{ "librt", MODULE_LIBC },
	{ "libanl", MODULE_LIBC },
	{ "libresolv", MODULE_LIBC },
	{ "ld", MODULE_LOADER },
	{ "ld64", MODULE_LOADER },
	{ "libstdc++", MODULE_CXX_RUNTIME },
	{ "libc++", MODULE_CXX_RUNTIME },
	{ "libc++abi", MODULE_CXX_RUNTIME },
	{ "libgcc_s", MODULE_CXX_RUNTIME },
	{ "libgomp", MODULE_OPENMP },
	{ "libomp", MODULE_OPENMP },
	{ "libiomp5", MODULE_OPENMP },
	{ "libgfortran", MODULE_FORTRAN },
	{ "libquadmath", MODULE_FORTRAN },
	{ "libjemalloc", MODULE_OTHER_RUNTIME },
	{ "libc_malloc_debug", MODULE_OTHER_RUNTIME },
};

static const struct {
	const char *pattern; /* of fnmatch() */
	enum module_kind kind;
} runtime_files[] = {
	{ "libnss_*.so*", MODULE_LIBC },
	{ "ld-linux*.so*", MODULE_LOADER },
	{ "libstd-" HEX_4 HEX_4 HEX_4 HEX_4 ".so*", MODULE_OTHER_RUNTIME },
	{ "libmimalloc*.so*", MODULE_OTHER_RUNTIME },
	{ "libtcmalloc*.so*", MODULE_OTHER_RUNTIME },
	{ "libxtrack_*.so*", MODULE_OTHER_RUNTIME },
	{ "libheaptrack_*.so*", MODULE_OTHER_RUNTIME },
};

static bool is_listed(const char *name, const char *const *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *wanted = list[i], *at = name;

		while (*wanted && *wanted == *at)
			wanted++, at++;
		if (*wanted == '*' || (*wanted == '\0' && strchr("(.@ ", *at)))
			return true;
	}
	return false;
}

/* In "<Type as Trait>::method" the type decides, unless it is a primitive or a parameter such as T. */
static const char *rust_owner(const char *name)
{
	if (*name != '<')
		return name;
	name += strspn(name, "<&*[(");
	name += starts_with(name, "mut ") ? strlen("mut ") : 0;

	const char *trait = strstr(name, " as "), *path = strstr(name, "::");

	return trait && (!path || trait < path) ? trait + strlen(" as ") : name;
}

static bool is_rust_library(const char *name)
{
	const char *owner = rust_owner(name);

	for (size_t i = 0; i < LENGTH(rust_crates); i++)
		if (starts_with(owner, rust_crates[i]))
			return *name == '<' || !strchr(name, '(') || strstr(name, "::<") || strstr(name, "<(");
	return false;
}

enum code_kind code_kind_of_function(const char *function)
{
	const char *name = function_name_start(function);
	const char *member_new = strstr(name, "::operator new");

	if (strcmp(name, "main") == 0)
		return CODE_MAIN;
	if (starts_with(name, "operator new"))
		return CODE_OPERATOR_NEW;
	if (strcmp(name, "start_thread") == 0)
		return CODE_LIBC_STARTUP;
	if (strcmp(name, "_start") == 0)
		return CODE_ENTRY_POINT;
	if (is_listed(name, startup_functions, LENGTH(startup_functions)))
		return CODE_STARTUP;
	if (is_listed(name, library_functions, LENGTH(library_functions)) || strstr(name, "._Cfunc_") ||
	    strstr(name, "._C2func_") || strstr(name, "._cgo_cmalloc"))
		return CODE_LIBRARY;
	if (member_new || is_listed(name, wrappers, LENGTH(wrappers)))
		return CODE_WRAPPER;
	return is_rust_library(function) ? CODE_RUST_LIBRARY : CODE_USER;
}

enum code_kind code_kind_of_file(const char *path)
{
	for (size_t i = 0; i < LENGTH(library_folders); i++)
		if (strstr(path, library_folders[i]))
			return CODE_LIBRARY;
	return CODE_USER;
}

/* STEM.so, with any version after it, and a version or hash before it: "libc-2.31.so", but not "libc-client.so". */
static bool is_library(const char *name, const char *stem)
{
	if (!starts_with(name, stem))
		return false;

	const char *rest = name + strlen(stem), *suffix = strstr(rest, ".so");

	if (!suffix || !strchr(". ", suffix[strlen(".so")]))
		return false;
	return rest == suffix || (*rest == '-' && rest + strspn(rest, "-.0123456789abcdef") > suffix &&
	                          rest + strcspn(rest, "0123456789") < suffix);
}

enum module_kind module_kind_of(const char *path)
{
	const char *name = basename(path);

	for (size_t i = 0; i < LENGTH(runtime_libraries); i++)
		if (is_library(name, runtime_libraries[i].stem))
			return runtime_libraries[i].kind;
	for (size_t i = 0; i < LENGTH(runtime_files); i++)
		if (fnmatch(runtime_files[i].pattern, name, 0) == 0)
			return runtime_files[i].kind;
	/* glibc's converters, such as gconv/UTF-16.so and gconv/libJIS.so */
	return fnmatch("*/lib*/gconv/*[A-Z0-9].so", path, 0) == 0 ? MODULE_LIBC : MODULE_OF_USER;
}

static bool matches_any(const char *path, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], path, 0) == 0)
			return true;
	return false;
}

bool is_dependency_file(const char *path)
{
	static const char *const folders[] = {
		"cargo/registry/", "cargo/git/",        "/rust/deps/",
		"/vendor/",        "/pkg/mod/",         "/usr/lib/",
		"/usr/share/go",   "/usr/local/go/",    "/usr/local/include/",
		"/site-packages/", "/dist-packages/",   "/node_modules/",
		"/_deps/",         "/vcpkg_installed/", "/.conan",
		"/lib/python3.",   "/lib64/python3.",   "/lib/python3/",
		"<frozen ",        "/go/src/runtime/",
	};

	for (size_t i = 0; i < LENGTH(folders); i++)
		if (strstr(path, folders[i]))
			return true;
	return starts_with(path, "node:");
}

/*
 * A runtime's stubs have neither a file nor parameters, though some have a remark: "StubRoutines (1)". Its library is
 * known by its namespace.
 */
bool is_dependency_generated(const char *function, const char *file)
{
	static const char *const namespaces[] = { "java.",   "javax.", "jdk.",    "sun.",      "com.sun.",
		                                  "kotlin.", "scala.", "System.", "Microsoft." };
	const char *name = strchr(function, '(');

	if (*file || !name || (name > function && name[-1] == ' '))
		return !*file;
	while (name > function && name[-1] != ' ')
		name--;
	for (size_t i = 0; i < LENGTH(namespaces); i++)
		if (starts_with(name, namespaces[i]))
			return true;
	return false;
}

bool is_python_interpreter(const char *path)
{
	return starts_with(basename(path), "python") || starts_with(basename(path), "libpython");
}

bool is_dependency_module(const char *path, enum module_detail detail)
{
	static const char *const anywhere[] = {
		"/lib/*.so*",
		"/lib[36][24]/*.so*",
		"/usr/lib/*.so*",
		"/usr/lib[36][24]/*.so*",
		"/nix/store/*.so*",
		"*/site-packages/*",
		"*/dist-packages/*",
		"*/node_modules/*",
		"*/lib-dynload/*",
		"*/libpython3*",
		"*/bin/python3*",
		"*/bin/python",
		"*/bin/node",
		"*/libnode.so*",
		"*/libjvm.so",
		"*/libjli.so",
		"*/libjava.so",
		"*/libruby*.so*",
		"*/libcoreclr.so",
		"*/libhostfxr.so",
		"*/dotnet",
		"*/lib/libzip.so",
		"*/lib/libnio.so",
		"*/lib/libnet.so",
		"*/lib/libjimage.so",
		"*/bin/java",
		"*/Microsoft.NETCore.App/*",
	};
	/* Where the user's own programs are installed too. Those have their symbols. */
	static const char *const installed[] = { "/bin/*",      "/sbin/*",     "/lib*/*",          "/usr/bin/*",
		                                 "/usr/sbin/*", "/usr/lib*/*", "/usr/local/lib*/*" };

	return matches_any(path, anywhere, LENGTH(anywhere)) ||
	       (detail < MODULE_FUNCTIONS && matches_any(path, installed, LENGTH(installed)));
}
