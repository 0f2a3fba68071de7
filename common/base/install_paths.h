/* Where xtrack's parts are, relative to the running program: bin/ and lib/xtrack/ are siblings. */
#pragma once

/* The absolute path of `relative` ("bin/xtrack_print", "lib/xtrack/...") in this installation. The caller frees it. */
char *installed_path(const char *relative);
