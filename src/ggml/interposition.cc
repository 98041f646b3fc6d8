#include "ggml/interposition.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

namespace simdrope::ggml {
namespace {

// Empty if the address is in no loaded object.
std::string GetLibraryPath(const void* address) {
  Dl_info info;
  return address != nullptr && dladdr(address, &info) != 0 ? info.dli_fname : "";
}

// In the order in which they were loaded.
std::vector<std::string> ListLibraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* path_list) {
        static_cast<std::vector<std::string>*>(path_list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

// Searches a loaded library and its dependencies. It skips this library's own definition.
void* FindSymbol(const std::string& path, const char* name) {
  void* library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* symbol = dlsym(library, name);
  dlclose(library);
  return GetLibraryPath(symbol) != GetLibraryPath(reinterpret_cast<void*>(&FindSymbol)) ? symbol
                                                                                        : nullptr;
}

// Null if the caller does not link a ggml.
void* FindLinkedFunction(const char* name, const std::string& caller_path) {
  // The dynamic linker searches the global scope first, as it was when the caller was loaded.
  // Python and ggml's own loader open libraries with RTLD_LOCAL, which keeps them out of that
  // scope.
  const std::vector<std::string> paths = ListLibraries();
  void* const global = dlsym(RTLD_NEXT, name);
  void* const local = FindSymbol(caller_path, name);
  const auto find_path = [&](const std::string& path) {
    return std::find(paths.begin(), paths.end(), path);
  };
  if (local != nullptr)
    return global != nullptr && find_path(GetLibraryPath(global)) < find_path(caller_path) ? global
                                                                                           : local;

  // After a tail call from the CPU back end, the caller is ggml's base library or one of its users.
  // The definition is then in a library that has the same base.
  void* const base = FindSymbol(caller_path, "ggml_init");
  for (const std::string& path : paths) {
    void* const function = base != nullptr ? FindSymbol(path, name) : nullptr;
    if (function != nullptr && FindSymbol(path, "ggml_init") == base) return function;
  }
  return global;
}

void* FindOnlyFunction(const char* name) {
  std::set<void*> functions;
  for (const std::string& path : ListLibraries()) functions.insert(FindSymbol(path, name));
  functions.erase(nullptr);
  return functions.size() == 1 ? *functions.begin() : nullptr;
}

}  // namespace

Definition FindDefinition(const char* name, const void* caller) {
  const std::string caller_path = GetLibraryPath(caller);
  void* const linked_function = FindLinkedFunction(name, caller_path);
  void* const function = linked_function != nullptr ? linked_function : FindOnlyFunction(name);
  if (function == nullptr) return {};
  // The result is cached by the caller's address, so no other library may be loaded there later.
  dlopen(caller_path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return {function, dlopen(GetLibraryPath(function).c_str(), RTLD_LAZY | RTLD_NOLOAD),
          linked_function != nullptr};
}

}  // namespace simdrope::ggml
