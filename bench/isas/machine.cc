#include "isas/machine.h"

#include <hwy/timer.h>

#include <fstream>

#include "simdrope/simdrope.h"

namespace simdrope::bench {
namespace {

// Virtual machines and Arm CPUs often have a vague name or none, so this appends the model numbers.
std::string GetCpuName() {
  char brand[100] = "";
  std::string name = hwy::platform::GetCpuString(brand) ? brand : "CPU";
  name.erase(name.find_last_not_of(' ') + 1);
  std::string numbers;
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    const std::string key = line.substr(0, line.find_first_of("\t:"));
    if (key != "cpu family" && key != "model" && key != "CPU implementer" && key != "CPU part")
      continue;
    numbers.append(numbers.empty() ? "" : ", ").append(key.substr(key.find(' ') + 1));
    numbers.append(line.substr(line.find(':') + 1));
  }
  return numbers.empty() ? name : name + " (" + numbers + ")";
}

std::string DescribeIsas() {
  std::string text;
  for (size_t i = 0; const simdrope_isa* isa = simdrope_isa_at(i); ++i) {
    text.append(i == 0 ? "" : ", ").append(isa->name);
    if (isa->availability == SIMDROPE_NOT_IN_CPU) text += " (absent: this CPU lacks it)";
    if (isa->availability == SIMDROPE_NOT_IN_BUILD) text += " (absent: this build lacks it)";
    if (isa->vector_bits != 0) text += " (" + std::to_string(isa->vector_bits) + " bits)";
  }
  return text;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> DescribeMachine() {
  return {{"cpu", GetCpuName()}, {"compiler", SIMDROPE_COMPILER}, {"isas", DescribeIsas()}};
}

}  // namespace simdrope::bench
