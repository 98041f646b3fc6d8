#include "check/isa_name.h"

#include <atomic>
#include <cstdlib>
#include <cstring>

namespace simdrope {
namespace {

SIMDROPE_COLD void ListAvailableIsas(ErrorContext& error_context) {
  size_t isa_count = 0;
  while (GetIsa(isa_count) != nullptr) ++isa_count;
  // The message is built from its end. The last ISA is always available.
  SetErrorMessage(error_context, "%s", GetIsa(--isa_count)->info.name);
  while (isa_count != 0) {
    const simdrope_isa& info = GetIsa(--isa_count)->info;
    if (info.availability == SIMDROPE_AVAILABLE)
      PrependErrorMessage(error_context, "%s, ", info.name);
  }
}

}  // namespace

const Isa* FindIsa(const char* argument_name, const char* name, ErrorContext& error_context) {
  bool selects_best = false;
  if (name == nullptr) {
    argument_name = "SIMDROPE_ISA";
    name = std::getenv(argument_name);
    selects_best = name == nullptr || *name == '\0';
  }
  const char* reason = "is no ISA of this architecture";
  for (size_t i = 0; const Isa* isa = GetIsa(i); ++i) {
    if (!selects_best && std::strcmp(name, isa->info.name) != 0) continue;
    if (isa->info.availability == SIMDROPE_AVAILABLE) return isa;
    reason = isa->info.availability == SIMDROPE_NOT_IN_CPU ? "this CPU lacks" : "this build lacks";
  }
  error_context.status = SIMDROPE_UNAVAILABLE_ISA;
  ListAvailableIsas(error_context);
  PrependErrorMessage(error_context, "%s is \"%.64s\", which %s; available: ", argument_name, name,
                      reason);
  return nullptr;
}

const Isa* FindIsaOrCachedDefault(const char* argument_name, const char* name,
                                  ErrorContext& error_context) {
  static std::atomic<const Isa*> default_isa = nullptr;
  const Isa* isa = name == nullptr ? default_isa.load(std::memory_order_acquire) : nullptr;
  if (isa != nullptr) return isa;
  isa = FindIsa(argument_name, name, error_context);
  if (name == nullptr) default_isa.store(isa, std::memory_order_release);
  return isa;
}

}  // namespace simdrope
