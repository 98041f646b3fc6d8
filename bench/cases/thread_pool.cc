#include "cases/thread_pool.h"

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <stdexcept>
#include <string>

namespace simdrope::bench {
namespace {

#ifdef __linux__
// Lists the current CPU first, because the scheduler has just found it idle.
std::vector<size_t> GetAllowedCpus() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<size_t> cpus;
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  std::rotate(cpus.begin(), std::find(cpus.begin(), cpus.end(), sched_getcpu()), cpus.end());
  return cpus;
}

void PinToCpu(size_t cpu) {
  cpu_set_t cpu_set;
  CPU_ZERO(&cpu_set);
  CPU_SET(cpu, &cpu_set);
  sched_setaffinity(0, sizeof cpu_set, &cpu_set);
}
#else
std::vector<size_t> GetAllowedCpus() {
  return std::vector<size_t>(std::thread::hardware_concurrency());
}

void PinToCpu(size_t /*cpu*/) {}
#endif

}  // namespace

ThreadPool::ThreadPool(int thread_count) : part_count_(thread_count) {
  static const std::vector<size_t> kCpus = GetAllowedCpus();  // read before pinning restricts them
  if (static_cast<size_t>(thread_count) > kCpus.size()) {
    throw std::runtime_error("--threads is " + std::to_string(thread_count) + ", but only " +
                             std::to_string(kCpus.size()) + " CPUs are available");
  }
  PinToCpu(kCpus[0]);
  for (int part = 1; part < thread_count; ++part) {
    workers_.emplace_back([this, part] {
      PinToCpu(kCpus[static_cast<size_t>(part)]);
      RunWorker(part);
    });
  }
}

ThreadPool::~ThreadPool() {
  task_ = nullptr;
  round_.fetch_add(1, std::memory_order_release);
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::RunWorker(int part) {
  for (uint64_t completed_round_count = 0;; ++completed_round_count) {
    while (round_.load(std::memory_order_acquire) == completed_round_count) {
    }
    if (task_ == nullptr) return;
    (*task_)(part, part_count_);
    pending_count_.fetch_sub(1, std::memory_order_release);
  }
}

}  // namespace simdrope::bench
