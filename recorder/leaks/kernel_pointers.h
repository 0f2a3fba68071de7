/* The values that the kernel keeps for a process and gives back to it: the data of epoll entries and of timers. */
#pragma once
#include "recorder/leaks/still_thread.h"

void kernel_pointers_list(pid_t pid, word_values *values);
