// Attributes and builtins of GCC and Clang, which includes clang-cl and Apple's Clang.
#ifndef SIMDROPE_COMPILER_H_
#define SIMDROPE_COMPILER_H_

#include <cstdio>

#define SIMDROPE_ALWAYS_INLINE [[gnu::always_inline]]
#define SIMDROPE_NOINLINE [[gnu::noinline]]
// Inlines everything that the function calls.
#define SIMDROPE_FLATTEN [[gnu::flatten]]
// For a function that is seldom called.
#define SIMDROPE_COLD [[gnu::cold]]
// Exports the symbol, whatever the default visibility is.
#define SIMDROPE_VISIBLE [[gnu::visibility("default")]]
#define SIMDROPE_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), true)
#define SIMDROPE_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), false)
#define SIMDROPE_UNROLL_BY_4 _Pragma("GCC unroll 4")

// Macros, because GCC 12 drops the calls of a function that does nothing but prefetch.
#define SIMDROPE_PREFETCH(address) __builtin_prefetch(address)
#define SIMDROPE_PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)

// Allocates stack memory that lasts until the end of the enclosing block.
#define SIMDROPE_STACK_BYTES(byte_count, alignment) \
  __builtin_alloca_with_align(byte_count, 8 * (alignment))

// An address in the code that called the current function.
#define SIMDROPE_RETURN_ADDRESS __builtin_return_address(0)

// Stores the product, and is true if it overflows.
#define SIMDROPE_PRODUCT_OVERFLOWS(a, b, product) __builtin_mul_overflow(a, b, product)

// Hides the origin of `value` from the optimiser. `constraint` is "r" for a pointer, or "v" for a
// vector.
#define SIMDROPE_OPTIMIZATION_BARRIER(constraint, value) __asm__("" : "+" constraint(value))

// Makes the compiler check the arguments against the format. MinGW-w64 has two printf dialects, and
// __MINGW_PRINTF_FORMAT names the one in use.
#ifdef __MINGW_PRINTF_FORMAT
#define SIMDROPE_PRINTF(format_index) \
  [[gnu::format(__MINGW_PRINTF_FORMAT, format_index, (format_index) + 1)]]
#else
#define SIMDROPE_PRINTF(format_index) [[gnu::format(printf, format_index, (format_index) + 1)]]
#endif

#endif  // SIMDROPE_COMPILER_H_
