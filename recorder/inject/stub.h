/* The code that a borrowed thread runs, on a stack of its own. It needs no tracer to reach its end. */
#pragma once
#include <limits.h>

#include "recorder/inject/atlas.h"

/* The stub reports with a getpid call that ends at `stub_reported`: RDI holds one of these, and RSI a value. */
enum stub_report {
	STUB_PROBING, /* it is about to call malloc; RSI is where to send it to give up */
	STUB_PROBED,
	STUB_LOAD_FAILED, /* the text from dlerror */
	STUB_OPENED,      /* what xtrack_attach_open returned */
	STUB_STARTED,     /* what xtrack_attach_start returned */
};

/* The stub's argument. */
struct stub_orders {
	struct libc_entries libc;
	uint64_t frame;
	uint64_t mapping, mapping_bytes; /* its code, stack and orders, which it unmaps last */
	uint64_t dlopen_flags, protocol_version;
	uint64_t scratch;
	uint32_t default_mxcsr, cancel_state;
	uint32_t idle_signal; /* raised after xtrack_attach_start, by a call that ends at `stub_signalled` */
	char open_symbol[32], start_symbol[32];
	char library[PATH_MAX];
};

extern const uint8_t stub_code[], stub_reported[], stub_signalled[], stub_code_end[];
