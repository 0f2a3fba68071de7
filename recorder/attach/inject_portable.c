#include "recorder/attach/attach.h"

bool inject_shim(struct injection *injection, struct xt_error *err)
{
	return failure(err, "cannot attach to process %d: --pid needs x86-64; start the program under xtrack instead",
	               injection->pid);
}
