// what: A coroutine goes on allocating after the stack that started it is gone, whichever way it was switched to, wherever the stacks lie and however one goes.
// build: cc -O1 -g -fno-builtin -fno-omit-frame-pointer -o {exe} {src} -lpthread
// exit: 0
// expect: survivor;large_frame;while_there allocations=72500 leaked=0
// expect: survivor;large_frame;when_gone allocations=290 leaked=0
// expect: heir;survivor allocations=0
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define NOINLINE __attribute__((noinline))

enum { LARGEST_PAGE = 65536, PAGE = 4096, STACK = 65536, THREAD_STACK = 1 << 18, UNTIL_MEMO = 2500, AFTERWARDS = 10 };
enum fate { UNMAPPED, UNMAPPED_RAW, PROTECTED, PROTECTED_RAW, SHRUNK, REUSED };

typedef void switcher(void **from, void *top, void (*body)(void));
switcher switch_bare, switch_with_rules, switch_by_jump;
void resume(void **from, void *to);

/* No unwind tables; tables that lead back to the old stack; and a return address that lies beyond the new stack. */
#ifdef __aarch64__
#define PAIRS(op) op " x19, x20, [sp]; " op " x21, x22, [sp, 16]; " op " x23, x24, [sp, 32]; " \
    op " x25, x26, [sp, 48]; " op " x27, x28, [sp, 64]; " op " x29, x30, [sp, 80]\n"
#define SAVE "hint #34; sub sp, sp, 96; " PAIRS("stp") "mov x9, sp; str x9, [x0]; mov sp, x1\n"
__asm__(".text; .globl switch_bare, switch_with_rules, switch_by_jump\n"
        "resume: " SAVE PAIRS("ldp") "add sp, sp, 96; ret\n"
        ".type switch_bare, @function\n"
        "switch_bare: " SAVE "blr x2; brk #0\n"
        ".size switch_bare, . - switch_bare\n"
        "switch_with_rules: .cfi_startproc\n" SAVE "add x29, x9, 80\n"
        ".cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
        "blr x2; brk #0; .cfi_endproc\n"
        "switch_by_jump: " SAVE "mov x16, x2; br x16\n");

static long enter_kernel(long number, void *start, size_t size, long third)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = (long)start, x1 __asm__("x1") = size,
        x2 __asm__("x2") = third;

    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
}
#define REALIGNS
#else
#define SAVE "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi); mov %rsi, %rsp\n"
__asm__(".text\n"
        "resume: " SAVE "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
        ".type switch_bare, @function\n"
        "switch_bare: " SAVE "call *%rdx; ud2\n"
        ".size switch_bare, . - switch_bare\n"
        "switch_with_rules: .cfi_startproc\n" SAVE "mov (%rdi), %rbp; add $40, %rbp\n"
        ".cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16\n"
        "call *%rdx; ud2; .cfi_endproc\n"
        "switch_by_jump: " SAVE "jmp *%rdx\n");

static long enter_kernel(long number, void *start, size_t size, long third)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(start), "S"(size), "d"(third) : "rcx", "r11", "memory");
    return number;
}
#define REALIGNS __attribute__((force_align_arg_pointer))
#endif

static void *main_sp, *starter_sp, *survivor_sp, *heir_sp, *volatile sink;
static char *survivor_top;
static switcher *switch_to;

static void raw_call(long number, void *start, size_t size, long third)
{
    if (enter_kernel(number, start, size, third) != 0)
        exit(1);
}

NOINLINE static void while_there(void) { free(malloc(10)); }
NOINLINE static void when_gone(void) { free(malloc(20)); }

/* Puts the stack's frames on several pages. */
NOINLINE static void large_frame(int depth)
{
    char room[3000];

    sink = room;
    if (depth > 0)
        large_frame(depth - 1);
    for (int i = 0; depth == 0 && i < UNTIL_MEMO + AFTERWARDS; i++) {
        if (i == UNTIL_MEMO)
            resume(&survivor_sp, main_sp);
        (i < UNTIL_MEMO ? while_there : when_gone)();
    }
    sink = NULL;
}

REALIGNS NOINLINE static void survivor(void)
{
    large_frame(3);
    resume(&survivor_sp, main_sp);
}

NOINLINE static void starter(void)
{
    switch_to(&starter_sp, survivor_top, survivor);
    sink = NULL;
}

/* Has a frame where the starter had its own, which a stale frame pointer would pass off as the survivor's caller. */
NOINLINE static void heirs_callee(void)
{
    resume(&heir_sp, main_sp);
    sink = NULL;
}

NOINLINE static void heir(void)
{
    heirs_callee();
    sink = NULL;
}

/* The starter's stack lies right above the survivor's. */
NOINLINE static void run_pair(char *lower, char *upper, enum fate fate)
{
    survivor_top = lower + STACK;
    switch_bare(&main_sp, upper + STACK, starter);
    if (fate == UNMAPPED)
        munmap(upper, STACK);
    else if (fate == UNMAPPED_RAW)
        raw_call(SYS_munmap, upper, STACK, 0);
    else if (fate == PROTECTED)
        mprotect(upper, STACK, PROT_NONE);
    else if (fate == PROTECTED_RAW)
        raw_call(SYS_mprotect, upper, STACK, PROT_NONE);
    else if (fate == SHRUNK)
        mremap(lower, 2 * STACK, STACK, 0);
    else if (fate == REUSED)
        switch_bare(&main_sp, upper + STACK + 16, heir);
    resume(&main_sp, survivor_sp);
}

static char *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

NOINLINE static void on_heap(char *area, enum fate fate)
{
    run_pair(area, area + STACK, fate);
    sink = NULL;
}

NOINLINE static void in_freed_block(void)
{
    static char lower[2 * STACK] __attribute__((aligned(PAGE)));
    char *block = malloc(64 << 20);

    survivor_top = lower + STACK;
    switch_bare(&main_sp, block + STACK, starter);
    free(block);
    resume(&main_sp, survivor_sp);
}

NOINLINE static void in_own_stack(enum fate fate)
{
    char room[2 * STACK + LARGEST_PAGE], *area = (char *)((uintptr_t)(room + LARGEST_PAGE) & -LARGEST_PAGE);

    memset(room, 0, sizeof room);
    run_pair(area, area + STACK, fate);
    mprotect(area, 2 * STACK, PROT_READ | PROT_WRITE);
}

static void *below_thread_stack(void *area)
{
    on_heap(area, PROTECTED_RAW);
    mprotect(area, 2 * STACK, PROT_READ | PROT_WRITE);
    on_heap(area, UNMAPPED_RAW);
    return NULL;
}

/* No guard page parts the coroutines' stacks from the thread's. */
static void in_thread(void)
{
    char *area = map(2 * STACK + THREAD_STACK);
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, area + 2 * STACK, THREAD_STACK);
    if (pthread_create(&thread, &attributes, below_thread_stack, area) != 0 || pthread_join(thread, NULL) != 0)
        exit(1);
    munmap(area, 2 * STACK + THREAD_STACK);
}

int main(void)
{
    switcher *const switchers[] = {switch_bare, switch_with_rules, switch_by_jump};

    for (int i = 0; i < 3; i++) {
        switch_to = switchers[i];
        for (enum fate fate = UNMAPPED; fate <= SHRUNK; fate++)
            on_heap(map(2 * STACK), fate);
        in_freed_block();
        in_thread();
        in_own_stack(PROTECTED);
        /* Unwind rules that lead to another stack are believed, and so is the thread's own stack under them. */
        if (switch_to == switch_bare) {
            on_heap(map(2 * STACK + PAGE), REUSED);
            in_own_stack(PROTECTED_RAW);
        }
    }
    puts("done");
    return 0;
}
