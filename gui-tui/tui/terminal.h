/* Takes the terminal over, and gives it back however the program ends: by a signal or for lack of memory too. */
#pragma once
#include "common/base/error.h"

enum { KEY_NONE = -1, KEY_HUNG_UP = -2, KEY_ESCAPE = 27 };

bool terminal_open(struct xt_error *err);
void terminal_close(void);

/* A curses key code, KEY_HUNG_UP, or KEY_NONE once the time is up or `wake_fd` is readable. */
int terminal_next_key(int wake_fd, int timeout_ms);

/* Lends the terminal to $EDITOR until that ends. */
bool terminal_edit(const char *path, uint32_t line, struct xt_error *err);

/* For a thread that blocks signals, whose crash would otherwise bypass the handler. */
void terminal_guard_thread(void);
