// MinGW-w64's standard headers compile only with GCC's macros. This includes them all and then
// removes those macros, so that simdrope and Highway take their clang-cl paths.
#pragma clang system_header

#define __MINGW32__ 1
#define __MINGW64__ 1
#define __STRICT_ANSI__ 1
#define __declspec __declspec

#include <bits/stdc++.h>

#undef __GNUC__
#undef __GNUC_MINOR__
#undef __GNUG__
#undef __MINGW32__
#undef __MINGW64__
#undef __MINGW_PRINTF_FORMAT
