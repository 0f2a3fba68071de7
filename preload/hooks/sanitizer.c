/*
 * The exec hooks keep the shim out of a sanitized program, but a static program or a raw system call passes it on. The
 * shim then stays off and hands every call to the sanitizer, so ASan need not refuse to come second.
 */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
