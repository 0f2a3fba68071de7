"""Whether the programs and libraries that a test needs are here."""
import os
import shutil
import subprocess

# `make check` is quick and does without these, whether or not they are installed.
LARGE_TOOLS = {"chromium", "go", "rustc", "valgrind", "clang", "clang++"}
CHECK_ALL = "more time"  # for a test that is too slow for `make check`
SLOWDOWN = int(os.environ.get("XTRACK_SLOWDOWN", "1"))  # multiplies time limits, for an emulated machine
PATCHING = "patching"  # of code, which a portable build cannot do
CACHED_UNWINDER = "cached-unwinder"  # which it lacks too


def is_installed(name):
    if name in (PATCHING, CACHED_UNWINDER):
        return not os.environ.get("XTRACK_PORTABLE")
    if not name.startswith("lib"):
        return shutil.which(name) is not None
    return os.path.isabs(subprocess.run(["cc", f"-print-file-name={name}"], capture_output=True, text=True).stdout)


def missing(*names):
    """Why a test that needs these cannot run, or None. A name that starts with "lib" is a library's file name."""
    for name in names:
        if name in {*LARGE_TOOLS, CHECK_ALL} and not os.environ.get("XTRACK_CHECK_ALL"):
            return f"needs {name}, and so runs in `make check-all`"
        if name != CHECK_ALL and not is_installed(name):
            return f"needs {name}"
    return None
