#include "recorder/attach/arch/cpu.h"

#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

enum { XSAVE_SOFTWARE_AT = 464, XSAVE_HEADER_AT = 512, XSAVE_MINIMUM_BYTES = 576, XSAVE_ALIGNMENT = 64 };
enum { CPUID_XSAVE_LEAF = 0xd, FIRST_EXTENDED_FEATURE = 2, TILE_DATA_FEATURE = 18 };
enum { UC_FP_XSTATE = 1, UC_SIGCONTEXT_SS = 2, UC_STRICT_RESTORE_SS = 4 };

struct signal_frame {
	uint64_t return_address;
	ucontext_t context; /* longer than the kernel's, so it covers the siginfo that follows that */
};

/* The kernel refuses a state that is larger than the thread's own, and that has AMX tiles only once they are used. */
static struct _fpx_sw_bytes describe_vector_state(const struct saved_thread *saved)
{
	struct _fpx_sw_bytes description = { .magic1 = FP_XSTATE_MAGIC1, .xstate_size = XSAVE_MINIMUM_BYTES };
	uint64_t enabled, in_use;

	memcpy(&enabled, saved->vectors->bytes + XSAVE_SOFTWARE_AT, sizeof(enabled));
	memcpy(&in_use, saved->vectors->bytes + XSAVE_HEADER_AT, sizeof(in_use));
	description.xstate_bv = (enabled & ~(UINT64_C(1) << TILE_DATA_FEATURE)) | in_use;
	for (unsigned feature = FIRST_EXTENDED_FEATURE; feature < 64; feature++) {
		unsigned size, offset, unused;

		if (description.xstate_bv >> feature & 1 &&
		    __get_cpuid_count(CPUID_XSAVE_LEAF, feature, &size, &offset, &unused, &unused))
			description.xstate_size = MAX(description.xstate_size, offset + size);
	}
	description.extended_size = description.xstate_size + FP_XSTATE_MAGIC2_SIZE;
	return description;
}

static void fill_registers(greg_t *slots, const struct user_regs_struct *from)
{
	const gregset_t values = {
		[REG_R8] = from->r8,
		[REG_R9] = from->r9,
		[REG_R10] = from->r10,
		[REG_R11] = from->r11,
		[REG_R12] = from->r12,
		[REG_R13] = from->r13,
		[REG_R14] = from->r14,
		[REG_R15] = from->r15,
		[REG_RDI] = from->rdi,
		[REG_RSI] = from->rsi,
		[REG_RBP] = from->rbp,
		[REG_RBX] = from->rbx,
		[REG_RDX] = from->rdx,
		[REG_RAX] = from->rax,
		[REG_RCX] = from->rcx,
		[REG_RSP] = from->rsp,
		[REG_EFL] = from->eflags,
		[REG_RIP] = from->rip,
		[REG_CSGSFS] = from->cs | from->ss << 48,
	};

	memcpy(slots, values, sizeof(values));
}

uint64_t signal_frame_push(const struct target *target, const struct saved_thread *saved, uint64_t signal_return,
                           struct address_range room)
{
	const uint32_t end_mark = FP_XSTATE_MAGIC2;
	struct _fpx_sw_bytes description = describe_vector_state(saved);
	uint64_t vectors = (room.end - description.extended_size) & -XSAVE_ALIGNMENT;
	uint64_t address = vectors - sizeof(struct signal_frame);
	struct signal_frame frame = { .return_address = signal_return };

	frame.context.uc_flags = UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS;
	/* ptrace does not show the alternate stack. With flags that make no sense, the kernel keeps it as it is. */
	frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
	frame.context.uc_mcontext.fpregs = (fpregset_t)vectors;
	fill_registers(frame.context.uc_mcontext.gregs, &saved->registers);
	memcpy(&frame.context.uc_sigmask, &saved->signal_mask, sizeof(saved->signal_mask));

	bool fits = address >= room.start && description.xstate_size <= saved->vectors->size &&
	            target_write(target, address, &frame, sizeof(frame)) &&
	            target_write(target, vectors, saved->vectors->bytes, description.xstate_size) &&
	            target_write(target, vectors + XSAVE_SOFTWARE_AT, &description, sizeof(description)) &&
	            target_write(target, vectors + description.xstate_size, &end_mark, sizeof(end_mark));

	return fits ? address : 0;
}
