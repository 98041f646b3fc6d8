#include "isas/output_file.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace simdrope::bench {
namespace {

namespace fs = std::filesystem;

// A device such as /dev/stdout cannot be replaced by renaming.
bool IsDevice(const fs::path& path) { return fs::exists(path) && fs::is_other(path); }

fs::path GetTemporaryPath(const fs::path& path) { return fs::weakly_canonical(path) += ".partial"; }

// Writes to the temporary path, or directly to a device. Removes the temporary file on failure.
void WriteFile(const std::string& path, const std::string& text) {
  const bool is_direct = IsDevice(path) || fs::is_directory(path);
  std::ofstream file(is_direct ? fs::path(path) : GetTemporaryPath(path), std::ios::binary);
  file << text;
  file.close();
  if (file) return;
  const std::string reason = std::strerror(errno);
  std::error_code ignored;
  if (!is_direct) fs::remove(GetTemporaryPath(path), ignored);
  throw std::runtime_error("cannot write " + path + ": " + reason);
}

}  // namespace

void CheckFileWritable(const std::string& path) {
  if (IsDevice(path)) return;
  WriteFile(path, "");
  fs::remove(GetTemporaryPath(path));
}

void SaveFile(const std::string& path, const std::string& text) {
  WriteFile(path, text);
  if (!IsDevice(path)) fs::rename(GetTemporaryPath(path), fs::weakly_canonical(path));
}

}  // namespace simdrope::bench
