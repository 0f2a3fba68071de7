#include "recorder/inject/stub.h"

#include <pthread.h>
#include <sys/syscall.h>

#define TEXT(number) #number
#define SELECT_CALL(number) "	mov $" TEXT(number) ", %%eax\n"
#define FIELD(name, member) [name] "i"(offsetof(struct stub_orders, member))

/*
 * Never called: a function only because that lets the assembly name the fields of the orders.
 * RBX holds the orders, R12 and R13 the address and value of errno, R14 and R15 those of the dlerror state.
 */
__attribute__((used)) static void define_stub(void)
{
	/* clang-format off */
	__asm__(".pushsection .text.stub, \"ax\"\n"
	        ".globl stub_code, stub_reported, stub_signalled, stub_code_end\n"
	        "stub_code:\n"
	        "	mov %%rdi, %%rbx\n"
	        "	fninit\n"
	        "	ldmxcsr %c[mxcsr](%%rbx)\n"
	        "	call *%c[errno_location](%%rbx)\n"
	        "	mov %%rax, %%r12\n"
	        "	mov (%%r12), %%r13d\n"
	        "	mov %c[errno_to_dlerror](%%rbx), %%r14\n"
	        "	add %%r12, %%r14\n"
	        "	lea %c[scratch](%%rbx), %%rax\n"
	        "	cmp %%r12, %%r14\n"
	        "	cmove %%rax, %%r14\n"
	        "	mov (%%r14), %%r15\n"
	        "	movq $0, (%%r14)\n"
	        "	mov %[cancel_disable], %%edi\n"
	        "	lea %c[cancel_state](%%rbx), %%rsi\n"
	        "	call *%c[setcancelstate](%%rbx)\n"

	        /* Try the allocator's lock now. Inside dlopen there is no turning back. */
	        "	cmpq $0, %c[malloc](%%rbx)\n"
	        "	je .Lstub_load\n"
	        "	lea .Lstub_give_up(%%rip), %%rax\n"
	        "	mov %[probing], %%edi\n"
	        "	call .Lstub_report\n"
	        "	mov $4096, %%edi\n" /* too large for the thread's cache */
	        "	call *%c[malloc](%%rbx)\n"
	        "	mov %[probed], %%edi\n"
	        "	call .Lstub_report\n"
	        "	mov %%rsi, %%rdi\n"
	        "	call *%c[free](%%rbx)\n"

	        /* Load the shim, and find both entry points before calling either. */
	        ".Lstub_load:\n"
	        "	lea %c[library](%%rbx), %%rdi\n"
	        "	mov %c[dlopen_flags](%%rbx), %%rsi\n"
	        "	call *%c[dlopen](%%rbx)\n"
	        "	test %%rax, %%rax\n"
	        "	jz .Lstub_load_failed\n"
	        "	mov %%rax, (%%rsp)\n"
	        "	mov %%rax, %%rdi\n"
	        "	lea %c[start_symbol](%%rbx), %%rsi\n"
	        "	call *%c[dlsym](%%rbx)\n"
	        "	test %%rax, %%rax\n"
	        "	jz .Lstub_load_failed\n"
	        "	mov %%rax, %%rbp\n"
	        "	mov (%%rsp), %%rdi\n"
	        "	lea %c[open_symbol](%%rbx), %%rsi\n"
	        "	call *%c[dlsym](%%rbx)\n"
	        "	test %%rax, %%rax\n"
	        "	jz .Lstub_load_failed\n"

	        "	mov %c[version](%%rbx), %%rdi\n"
	        "	call *%%rax\n"
	        "	mov %[opened], %%edi\n"
	        "	call .Lstub_report\n"
	        "	test %%rsi, %%rsi\n"
	        "	js .Lstub_finish\n"
	        "	call *%%rbp\n"
	        "	mov %%rax, %%rbp\n"
	        SELECT_CALL(SYS_getpid)
	        "	syscall\n"
	        "	mov %%eax, %%edi\n"
	        SELECT_CALL(SYS_gettid)
	        "	syscall\n"
	        "	mov %%eax, %%esi\n"
	        "	mov %c[idle_signal](%%rbx), %%edx\n"
	        SELECT_CALL(SYS_tgkill)
	        "	syscall\n"
	        "stub_signalled:\n"
	        "	mov %%rbp, %%rax\n"
	        "	mov %[started], %%edi\n"
	        "	call .Lstub_report\n"
	        "	jmp .Lstub_finish\n"

	        ".Lstub_give_up:\n"
	        "	pop %%rax\n" /* the return address of the report */
	        "	jmp .Lstub_finish\n"

	        ".Lstub_load_failed:\n"
	        "	call *%c[dlerror](%%rbx)\n"
	        "	mov %[load_failed], %%edi\n"
	        "	call .Lstub_report\n"

	        /* The first dlerror hands out a pending message, and the second frees it. */
	        ".Lstub_finish:\n"
	        "	call *%c[dlerror](%%rbx)\n"
	        "	call *%c[dlerror](%%rbx)\n"
	        "	mov %%r15, (%%r14)\n"
	        "	mov %c[cancel_state](%%rbx), %%edi\n"
	        "	xor %%esi, %%esi\n"
	        "	call *%c[setcancelstate](%%rbx)\n"
	        "	mov %%r13d, (%%r12)\n"
	        "	mov %c[mapping](%%rbx), %%rdi\n"
	        "	mov %c[mapping_bytes](%%rbx), %%rsi\n"
	        SELECT_CALL(SYS_munmap)
	        "	mov %c[frame](%%rbx), %%rsp\n"
	        "	jmp *%c[system_call](%%rbx)\n"

	        ".Lstub_report:\n"
	        "	mov %%rax, %%rsi\n"
	        SELECT_CALL(SYS_getpid)
	        "	syscall\n"
	        "stub_reported:\n"
	        "	ret\n"
	        "stub_code_end:\n"
	        ".popsection\n"
	        :
	        : FIELD(malloc, libc.malloc), FIELD(free, libc.free), FIELD(dlopen, libc.dlopen),
	          FIELD(dlsym, libc.dlsym), FIELD(dlerror, libc.dlerror), FIELD(errno_location, libc.errno_location),
	          FIELD(setcancelstate, libc.pthread_setcancelstate), FIELD(errno_to_dlerror, libc.errno_to_dlerror),
	          FIELD(system_call, libc.system_call), FIELD(frame, frame), FIELD(mapping, mapping),
	          FIELD(mapping_bytes, mapping_bytes), FIELD(dlopen_flags, dlopen_flags),
	          FIELD(version, protocol_version), FIELD(scratch, scratch), FIELD(mxcsr, default_mxcsr),
	          FIELD(cancel_state, cancel_state), FIELD(open_symbol, open_symbol), FIELD(start_symbol, start_symbol),
	          FIELD(library, library), [load_failed] "i"(STUB_LOAD_FAILED), [probing] "i"(STUB_PROBING),
	          [probed] "i"(STUB_PROBED), [opened] "i"(STUB_OPENED), [started] "i"(STUB_STARTED),
	          [cancel_disable] "i"(PTHREAD_CANCEL_DISABLE),
	          FIELD(idle_signal, idle_signal));
	/* clang-format on */
}
