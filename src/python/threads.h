// Splits a large call into parts, and runs them on several threads.
#ifndef SIMDROPE_PYTHON_THREADS_H_
#define SIMDROPE_PYTHON_THREADS_H_

#include <cstdint>
#include <functional>
#include <optional>

namespace simdrope::python {

// The `threads` argument of a call. None selects the default.
using ThreadCount = std::optional<int>;

class Threads {
 public:
  // `byte_count` is the amount of data that the call processes. Requires the GIL.
  Threads(ThreadCount requested_thread_count, bool is_torch_call, int64_t byte_count);

  int part_count() const { return part_count_; }

  // Calls `run_part`, which must not throw, once for each part. Does not require the GIL.
  void Run(const std::function<void(int part_index)>& run_part) const;

 private:
  // GOMP_parallel, which the OpenMP runtimes of GCC, LLVM and Intel all export.
  using OpenmpEntry = void (*)(void (*function)(void*), void* data, unsigned thread_count,
                               unsigned flags);

  int part_count_ = 1;
  OpenmpEntry openmp_entry_ = nullptr;  // null if the call starts new threads
  int pool_size_ = 0;
};

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_THREADS_H_
