/* The stack that a thread was started on. It stays mapped for as long as the thread lives. */
#pragma once
#include "common/protocol/base.h"

struct thread_stack {
	uintptr_t start, size;
};

/* Reads the main thread's limit, so that thread_stack_find() needs no system call. */
void thread_stack_prepare(void);

/* The calling thread's stack; the main thread's if that cannot be told. */
struct thread_stack thread_stack_find(void);
