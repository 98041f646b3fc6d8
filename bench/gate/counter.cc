// Runs each small, non-scalar case once and prints its name. A call of simdrope_gate_mark before
// and after it delimits the case in QEMU's trace. Like runner.h, this protocol never changes.
#include <cstdio>
#include <cstring>

#include "gate/runner.h"

extern "C" [[gnu::noinline]] void simdrope_gate_mark() { asm volatile(""); }

int main() {
  for (size_t i = 0; const char* name = simdrope_gate_name(i); ++i) {
    if (std::strstr(name, "/scalar") != nullptr || std::strchr(name, '@') != nullptr) continue;
    const char* error_message = simdrope_gate_run(i, 0);
    simdrope_gate_mark();
    if (error_message == nullptr) error_message = simdrope_gate_run(i, 1);
    simdrope_gate_mark();
    std::puts(error_message == nullptr ? name : error_message);
    if (error_message != nullptr) return 1;
  }
  return 0;
}
