#pragma once

/* After an attach: the loader has left the weak references of xtrack.h null, so this points them at the shim. */
void api_bind_imports(void);
