/* The helper process, as the symbolizer sees it: starting it, passing it files, and ending it. */
#pragma once
#include "common/base/error.h"
#include "symbols/symbolizer.h"

struct helper;

/* Returns at once. If the program cannot be run, its socket reads as closed and helper_stop() tells why. */
struct helper *helper_start(const struct symbol_search *search, struct xt_error *err);

/* The socket for messages. */
int helper_socket(const struct helper *helper);

/* Sends copies of the descriptors; root_fd may be -1. A helper that does not take them in time goes without. */
void helper_send_file(struct helper *helper, uint32_t module, int fd, int root_fd);

/* Kills, reaps and frees it. Returns whether it ever ran; `ending` says what became of it. */
bool helper_stop(struct helper *helper, struct xt_error *ending);
