#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <ucontext.h>

#include <asm/ptrace.h>

#include "common/base/bytes.h"
#include "recorder/attach/arch/cpu.h"

enum { ALIGNMENT = 16, NEON_REGISTERS = 32 };

/* A list of records goes on where this ends. */
struct frame_start {
	union {
		uint64_t return_address; /* rt_sigreturn does not read the siginfo */
		siginfo_t info;
	};
	uint8_t context[offsetof(ucontext_t, uc_mcontext.__reserved)];
};

static void end_records(buffer *frame)
{
	vec_extend(frame, frame->count + ALIGNMENT);
}

static void add_neon(buffer *frame, const uint8_t *registers, size_t stride, const uint8_t *status)
{
	struct fpsimd_context record = { .head = { FPSIMD_MAGIC, sizeof(record) } };

	for (size_t i = 0; i < NEON_REGISTERS; i++)
		memcpy(&record.vregs[i], registers + i * stride, sizeof(record.vregs[i]));
	memcpy(&record.fpsr, status, sizeof(record.fpsr));
	memcpy(&record.fpcr, status + sizeof(record.fpsr), sizeof(record.fpcr));
	buffer_bytes(frame, &record, sizeof(record));
}

/* They may be too long for the first list, so they go in an extra one. Returns where the record for that one is. */
static size_t add_sve(buffer *frame, const struct vector_state *vectors)
{
	const struct user_sve_header *header = (const struct user_sve_header *)vectors->bytes;
	unsigned quadwords = sve_vq_from_vl(header->vl);
	uint32_t size = (SVE_SIG_CONTEXT_SIZE(quadwords) + ALIGNMENT - 1) & -ALIGNMENT;
	struct extra_context extra = { .head = { EXTRA_MAGIC, sizeof(extra) }, .size = size + ALIGNMENT };
	struct sve_context record = { .head = { SVE_MAGIC, size }, .vl = header->vl };

	add_neon(frame, vectors->bytes + SVE_PT_SVE_OFFSET, header->vl,
	         vectors->bytes + SVE_PT_SVE_FPSR_OFFSET(quadwords));

	size_t extra_at = frame->count;

	buffer_bytes(frame, &extra, sizeof(extra));
	end_records(frame);

	size_t end = frame->count + size;

	buffer_bytes(frame, &record, sizeof(record));
	buffer_bytes(frame, vectors->bytes + SVE_PT_SVE_OFFSET, SVE_SIG_REGS_SIZE(quadwords));
	vec_extend(frame, end);
	return extra_at;
}

static void add_start(buffer *frame, const struct saved_thread *saved, uint64_t signal_return)
{
	const struct user_regs_struct *registers = &saved->registers;
	struct frame_start start = { .return_address = signal_return };
	/* ptrace does not show the alternate stack. With flags that make no sense, the kernel keeps it as it is. */
	ucontext_t context = { .uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
		               .uc_mcontext = {
				       .sp = registers->sp, .pc = registers->pc, .pstate = registers->pstate } };

	memcpy(context.uc_mcontext.regs, registers->regs, sizeof(registers->regs));
	memcpy(&context.uc_sigmask, &saved->signal_mask, sizeof(saved->signal_mask));
	memcpy(start.context, &context, sizeof(start.context));
	buffer_bytes(frame, &start, sizeof(start));
}

uint64_t signal_frame_push(const struct target *target, const struct saved_thread *saved, uint64_t signal_return,
                           struct address_range room)
{
	const struct vector_state *vectors = saved->vectors;
	AUTO_FREE buffer frame = { 0 };
	size_t extra_at = 0;

	add_start(&frame, saved, signal_return);
	if (vectors->set == NT_PRFPREG)
		add_neon(&frame, vectors->bytes, sizeof(__uint128_t),
		         vectors->bytes + offsetof(struct user_fpsimd_struct, fpsr));
	else
		extra_at = add_sve(&frame, vectors);
	end_records(&frame);

	uint64_t address = (room.end - frame.count) & -ALIGNMENT;
	uint64_t extra_list = address + extra_at + sizeof(struct extra_context) + ALIGNMENT;

	if (extra_at)
		memcpy(frame.items + extra_at + offsetof(struct extra_context, datap), &extra_list, sizeof(extra_list));
	return address >= room.start && target_write(target, address, frame.items, frame.count) ? address : 0;
}
