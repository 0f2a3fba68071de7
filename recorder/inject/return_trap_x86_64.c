#include "recorder/inject/return_trap.h"

#include <string.h>

struct __attribute__((packed)) trap_code {
	uint8_t call[11], leave[10];
	uint64_t destination;
};

struct pushed_registers {
	uint64_t r11, rcx, rax;
};

static const struct trap_code NO_TRAP;
static const struct trap_code TRAP = {
	/* push %rax; push %rcx; push %r11; mov $SYS_getpid, %eax; syscall */
	.call = { 0x50, 0x51, 0x41, 0x53, 0xb8, 0x27, 0, 0, 0, 0x0f, 0x05 },
	/* pop %r11; pop %rcx; pop %rax; jmp *destination(%rip) */
	.leave = { 0x41, 0x5b, 0x59, 0x58, 0xff, 0x25, 0, 0, 0, 0 },
};

/* The padding after the code of libc or the loader is executable and unused. A trap that was left behind stays. */
static uint64_t find_room(const struct atlas *atlas)
{
	struct trap_code found;

	vec_for(image, &atlas->images) {
		uint64_t page_end = (image->code.end + PAGE_SIZE - 1) & PAGE_MASK;

		if (image->role != IMAGE_LIBC && image->role != IMAGE_LOADER)
			continue;
		for (uint64_t at = page_end - sizeof(found); at >= image->code.end; at -= sizeof(found))
			if (target_read(atlas->target, at, &found, sizeof(found)) &&
			    memcmp(&found, &NO_TRAP, sizeof(found)) == 0)
				return at;
	}
	return 0;
}

/* Does what is left of the trap on the thread's behalf. */
static bool step_out(struct ptracee *tracee, uint64_t destination)
{
	struct user_regs_struct *registers = &tracee->registers;
	struct pushed_registers pushed;

	if (!target_read(tracee->target, registers->rsp, &pushed, sizeof(pushed)))
		return false;
	registers->r11 = pushed.r11;
	registers->rcx = pushed.rcx;
	registers->rax = pushed.rax;
	registers->rsp += sizeof(pushed);
	registers->rip = destination;
	registers->orig_rax = -1;
	return ptracee_set_registers(tracee, registers, &(struct xt_error){ 0 });
}

/* False if the thread has already taken the trap's address from its stack. */
static bool disarm(const struct ptracee *tracee, struct span trap, uint64_t slot, uint64_t destination)
{
	uint64_t value;

	return tracee->registers.rsp <= slot && !span_holds(trap, tracee->registers.rip) &&
	       target_read(tracee->target, slot, &value, sizeof(value)) && value == trap.start &&
	       target_write(tracee->target, slot, &destination, sizeof(destination));
}

enum stop_result return_trap_run(struct ptracee *tracee, const struct atlas *atlas, uint64_t slot, struct xt_error *err)
{
	const struct target *target = tracee->target;
	struct trap_code code = TRAP;
	uint64_t trap = find_room(atlas), destination;

	if (!trap || !target_read(target, slot, &destination, sizeof(destination)))
		return STOP_HELD;
	code.destination = destination;
	if (!target_write(target, trap, &code, sizeof(code)) || !target_write(target, slot, &trap, sizeof(trap)))
		return STOP_HELD;

	enum stop_result result = ptracee_run_to_call(tracee, trap + sizeof(code.call), err);

	if (result != STOP_HELD)
		return result;

	bool has_arrived = tracee->registers.rip == trap + sizeof(code.call) && step_out(tracee, destination);

	if (has_arrived || disarm(tracee, (struct span){ trap, trap + sizeof(code) }, slot, destination))
		target_write(target, trap, &NO_TRAP, sizeof(NO_TRAP));
	if (has_arrived && !tracee->pending_signal)
		return STOP_HELD;
	ptracee_release(tracee);
	return STOP_MISSED;
}
