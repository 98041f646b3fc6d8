// Calls on PyTorch tensors run on PyTorch's OpenMP thread pool, whose threads are already running.
// This module does not link OpenMP. A second runtime would compete with that pool. Also, any
// runtime hangs after a fork, and aborts if a thread cannot start, which NumPy users do not expect.
#include "python/threads.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <string>
#include <thread>
#include <vector>

#include "python/errors.h"
#include "python/torch_interop.h"

namespace simdrope::python {
namespace {

// With less data per thread than this, an extra thread costs more time than it saves.
constexpr int64_t kBytesPerPoolThread = 128 << 10;
constexpr int64_t kBytesPerNewThread = 2 << 20;
constexpr int kMaxThreadCount = 256;

int ComputePartCount(int64_t byte_count, int64_t bytes_per_thread, int thread_count) {
  return static_cast<int>(std::clamp<int64_t>(byte_count / bytes_per_thread, 1,
                                              std::min(thread_count, kMaxThreadCount)));
}

}  // namespace

Threads::Threads(ThreadCount requested_thread_count, bool is_torch_call, int64_t byte_count) {
  if (requested_thread_count && *requested_thread_count < 1)
    ThrowValueError("`threads` must be at least 1, but is " +
                    std::to_string(*requested_thread_count));
  if (requested_thread_count == 1 || byte_count < 2 * kBytesPerPoolThread) return;
  if (is_torch_call) pool_size_ = GetTorchThreadCount();
  const int thread_count = requested_thread_count.value_or(is_torch_call ? pool_size_ : 1);
  if (thread_count <= pool_size_)
    openmp_entry_ = reinterpret_cast<OpenmpEntry>(FindTorchOpenmpEntry());
  part_count_ = ComputePartCount(
      byte_count, openmp_entry_ != nullptr ? kBytesPerPoolThread : kBytesPerNewThread,
      thread_count);
}

void Threads::Run(const std::function<void(int part_index)>& run_part) const {
  // Workers claim parts from an atomic counter, because fewer threads may start than requested.
  std::atomic<int> next_part = 0;
  auto run_worker = [&] {
    for (int part = next_part++; part < part_count_; part = next_part++) run_part(part);
  };
  if (openmp_entry_ != nullptr) {
    // Requests the whole pool, because GCC's runtime terminates threads that a region does not use.
    return openmp_entry_([](void* worker) { (*static_cast<decltype(run_worker)*>(worker))(); },
                         &run_worker, static_cast<unsigned>(pool_size_), 0);
  }
  std::vector<std::thread> threads;
  threads.reserve(static_cast<size_t>(part_count_));
  try {
    while (static_cast<int>(threads.size()) + 1 < part_count_) threads.emplace_back(run_worker);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): other threads claim the parts
  }
  run_worker();
  for (std::thread& thread : threads) thread.join();
}

}  // namespace simdrope::python
