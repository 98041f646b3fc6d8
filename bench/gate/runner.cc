#include "gate/runner.h"

#include <exception>
#include <memory>

#include "cases/attention_workload.h"
#include "cases/buffers.h"
#include "cases/workload.h"
#include "gate/cases.h"

namespace simdrope::bench {
namespace {

struct Entry {
  std::string name;
  Case benchmark_case;
  const char* isa;
  std::unique_ptr<Workload> workload;
  Task attention_task;
};

std::vector<Entry>& GetEntries() {
  static std::vector<Entry> entries = [] {
    std::vector<Entry> result;
    for (const char* isa : AvailableIsas()) {
      for (const Case& benchmark_case : MakeGateCases(isa))
        result.push_back(
            {benchmark_case.GetName() + '/' + isa, benchmark_case, isa, nullptr, nullptr});
    }
    return result;
  }();
  return entries;
}

}  // namespace
}  // namespace simdrope::bench

using simdrope::bench::GetEntries;

const char* simdrope_gate_name(size_t index) {
  return index < GetEntries().size() ? GetEntries()[index].name.c_str() : nullptr;
}

const char* simdrope_gate_run(size_t index, size_t call_count) {
  static std::string error_message;
  try {
    auto& entry = GetEntries().at(index);
    if (entry.benchmark_case.operation == simdrope::bench::Operation::kAttention) {
      if (!entry.attention_task)
        entry.attention_task = MakeAttentionTask(entry.benchmark_case, entry.isa, 1);
      for (size_t call = 0; call < call_count; ++call) entry.attention_task(0, 1);
      return nullptr;
    }
    if (!entry.workload)
      entry.workload = std::make_unique<simdrope::bench::Workload>(entry.benchmark_case, entry.isa);
    for (size_t call = 0; call < call_count; ++call) entry.workload->Run(0, 1);
    return nullptr;
  } catch (const std::exception& error) {
    error_message = error.what();
    return error_message.c_str();
  }
}

void* simdrope_gate_buffer(const char* name, size_t byte_count) {
  return simdrope::bench::GetLocalBuffer(name, byte_count);
}

void simdrope_gate_borrow(void* (*buffer)(const char* name, size_t byte_count)) {
  simdrope::bench::SetBufferProvider(buffer);
}
