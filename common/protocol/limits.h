/* What a trace may hold. The recorder stays within these, and readers refuse what does not. */
#pragma once

enum {
	LIMIT_STACK_FRAMES = 2048,     /* a deeper stack keeps its innermost frames, under a marker frame */
	LIMIT_INLINED_FRAMES = 255,    /* symbols at one address */
	LIMIT_NAME_BYTES = 16384,      /* a longer name is shortened */
	LIMIT_PACKET_BYTES = 16 << 20, /* one zstd frame, decompressed */
	LIMIT_TABLE_ENTRIES = 1 << 28, /* names, code addresses, stacks, processes, threads, live classes: each */
	LIMIT_SNAPSHOT_ROWS = 2000,    /* pinning stacks, and libraries, in one snapshot of resident memory */
	LIMIT_TALLY_COUNT = 1 << 20,   /* events in one row of a tally */
	LIMIT_SAMPLE_BYTES = 1 << 30,  /* the mean distance between samples */
};

/* Far beyond any real time, and low enough that arithmetic on it cannot overflow. */
#define LIMIT_TIME_MS (UINT64_C(1) << 44)

/* One block. With this, sums of live bytes stay far from overflow. */
#define LIMIT_BLOCK_BYTES (UINT64_C(1) << 48)

/* All live blocks together: more than any machine holds. */
#define LIMIT_LIVE_BYTES (INT64_C(1) << 54)
