#ifndef SIMDROPE_BENCH_CASES_THREAD_POOL_H_
#define SIMDROPE_BENCH_CASES_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace simdrope::bench {

using Task = std::function<void(int part, int part_count)>;

// The calling thread and some workers, each pinned to its own CPU where the system can do that.
// Workers spin between tasks, as an inference runtime's do.
class ThreadPool {
 public:
  // Throws std::runtime_error if there are too few CPUs.
  explicit ThreadPool(int thread_count);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int part_count() const { return part_count_; }

  void Run(const Task& task) {
    if (workers_.empty()) return task(0, 1);
    task_ = &task;
    pending_count_.store(part_count_ - 1, std::memory_order_relaxed);
    round_.fetch_add(1, std::memory_order_release);
    task(0, part_count_);
    while (pending_count_.load(std::memory_order_acquire) != 0) {
    }
  }

 private:
  void RunWorker(int part);

  int part_count_;
  std::vector<std::thread> workers_;
  const Task* task_ = nullptr;  // null makes the workers exit
  alignas(64) std::atomic<uint64_t> round_ = 0;
  alignas(64) std::atomic<int> pending_count_ = 0;
};

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_CASES_THREAD_POOL_H_
