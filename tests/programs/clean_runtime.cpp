// Uses the parts of the C and C++ runtimes that keep blocks for themselves, and frees all that it is given.
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cwchar>
#include <dlfcn.h>
#include <grp.h>
#include <iconv.h>
#include <iostream>
#include <libintl.h>
#include <locale>
#include <netdb.h>
#include <pwd.h>
#include <sstream>
#include <stdexcept>
#include <thread>

static void use_locales()
{
	wchar_t wide[8];

	setlocale(LC_ALL, "C.UTF-8");
	mbstowcs(wide, "abc", 8);
	std::locale::global(std::locale("C.UTF-8"));
	std::cout.imbue(std::locale());
	std::cout << 1234567 << ' ' << 1.5 << std::endl;
	puts(gettext("untranslated"));
	puts(strerror(12345));
	freelocale(newlocale(LC_ALL_MASK, "C.UTF-8", nullptr));

	iconv_t converter = iconv_open("UTF-16", "UTF-8");

	if (converter != (iconv_t)-1)
		iconv_close(converter);
}

static void use_name_services()
{
	addrinfo *addresses;
	addrinfo hints = {};

	getpwnam("root");
	getgrgid(0);
	hints.ai_flags = AI_NUMERICHOST;
	if (getaddrinfo("127.0.0.1", "http", &hints, &addresses) == 0)
		freeaddrinfo(addresses);
}

static void throw_and_catch()
{
	thread_local std::string per_thread(100, 't');

	try {
		throw std::runtime_error(per_thread);
	} catch (const std::exception &error) {
		std::cerr << error.what()[0];
	}
}

int main()
{
	time_t now = time(nullptr);
	std::string line;

	printf("%d\n", localtime(&now)->tm_year);
	getchar();
	std::ios::sync_with_stdio(false);
	std::getline(std::cin, line);
	use_locales();
	use_name_services();
	throw_and_catch();
	std::thread(throw_and_catch).join();
	dlopen("libz.so.1", RTLD_NOW);
	dlopen("no-such-library.so", RTLD_NOW);
	for (int i = 0; i < 100; i++)
		atexit([] {});
}
