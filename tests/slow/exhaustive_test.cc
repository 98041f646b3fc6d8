// Every input of the angle and rounding kernels, on each ISA of this CPU.
#include <algorithm>
#include <cstdio>
#include <numeric>

#include "support/each_isa.h"
#include "support/oracle.h"

namespace simdrope::test {
namespace {

constexpr uint64_t kInputCount = uint64_t{1} << 32;
constexpr size_t kChunkSize = 4096;

std::vector<Plan> MakePlanForEachIsa(Settings settings) {
  std::vector<Plan> plans;
  for (const char* isa : AvailableIsas()) {
    settings.isa = isa;
    plans.emplace_back(settings);
  }
  return plans;
}

// At 2^-32 revolutions per position, the 32-bit phase equals the position. With four axes, each
// table row covers four phases.
TEST(ExhaustiveTest, CosAndSinMeetTheErrorBoundAtEveryPhase) {
  constexpr double kPhaseUnit = 2 * M_PI / kInputCount * (1 + 0x1p-40);  // never rounds down
  const double frequencies[] = {kPhaseUnit, kPhaseUnit, kPhaseUnit, kPhaseUnit};
  const Axes axes = simdrope_axes_of(SIMDROPE_BLOCKS, 1, 1, 1, 1);
  Settings settings = simdrope_settings_of(8, kHalf, 0);
  settings.frequencies = frequencies;
  settings.axes = &axes;
  const std::vector<Plan> plans = MakePlanForEachIsa(settings);

  std::vector<std::complex<double>> steps(kChunkSize);
  for (size_t i = 0; i < kChunkSize; ++i)
    steps[i] = ComputePhasor(static_cast<double>(i), kPhaseUnit);
  std::vector<int32_t> ids(kChunkSize);
  Positions positions = Ids(ids.data(), 1, kChunkSize / 4);
  positions.token_stride = 4;
  positions.axis_stride = 1;
  std::vector<float> actual(2 * kChunkSize);
  const Table table = simdrope_table_planes(actual.data(), actual.data() + kChunkSize, SIMDROPE_F32,
                                            kChunkSize / 4, 4);
  std::vector<double> exact(2 * kChunkSize);
  std::vector<std::vector<double>> max_errors(plans.size(), exact);
  for (int64_t first = INT32_MIN; first <= INT32_MAX; first += kChunkSize) {
    std::iota(ids.begin(), ids.end(), first);
    const std::complex<double> start = ComputePhasor(static_cast<double>(first), kPhaseUnit);
    for (size_t i = 0; i < kChunkSize; ++i) {
      exact[i] = start.real() * steps[i].real() - start.imag() * steps[i].imag();
      exact[kChunkSize + i] = start.real() * steps[i].imag() + start.imag() * steps[i].real();
    }
    for (size_t isa = 0; isa < plans.size(); ++isa) {
      ASSERT_TRUE(plans[isa].FillTable(table, positions).ok());
      // Adding 0 * actual[i] propagates a NaN, which std::max would drop.
      for (size_t i = 0; i < 2 * kChunkSize; ++i)
        max_errors[isa][i] =
            std::max(max_errors[isa][i], std::fabs(actual[i] - exact[i])) + 0 * actual[i];
    }
  }
  for (size_t isa = 0; isa < plans.size(); ++isa) {
    // Other frequencies lose up to one more unit to the phase's 32 bits.
    for (const double error : max_errors[isa])
      ASSERT_LE(error + kPhaseUnit, kAngleBound) << plans[isa].isa();
    std::printf("%-12s largest error %.2e\n", plans[isa].isa(),
                *std::max_element(max_errors[isa].begin(), max_errors[isa].end()));
  }
}

// Rounding is monotonic, so if both ends of a range round to one value, the whole range does.
void EncodeRange(simdrope_type type, uint32_t first, size_t count, uint16_t* output) {
  const auto encode = [&](uint32_t bits) {
    return static_cast<uint16_t>(Encode(type, Decode(SIMDROPE_F32, bits)));
  };
  if (encode(first) == encode(first + static_cast<uint32_t>(count - 1))) {
    std::fill_n(output, count, encode(first));
    return;
  }
  EncodeRange(type, first, count / 2, output);
  EncodeRange(type, first + static_cast<uint32_t>(count / 2), count / 2, output + count / 2);
}

bool IsAllowedToDiffer(simdrope_type type, const char* isa, uint32_t input, uint16_t output) {
  const double value = Decode(SIMDROPE_F32, input);
  if (std::isnan(value)) return std::isnan(Decode(type, output));
  return type == SIMDROPE_BF16 && std::string(isa) == "avx512_bf16" &&
         std::fabs(value) < 0x1p-126 && Decode(type, output) == 0;
}

TEST(ExhaustiveTest, RoundsEveryFloatToF16AndBF16) {
  const std::vector<Plan> plans = MakePlanForEachIsa(simdrope_settings_of(2, kHalf, 1));
  std::vector<uint32_t> inputs(kChunkSize);
  std::vector<uint16_t> expected(kChunkSize);
  std::vector<uint16_t> actual(kChunkSize);
  for (const simdrope_type type : {SIMDROPE_F16, SIMDROPE_BF16}) {
    Tensor tensor = simdrope_dense(actual.data(), type, 1, 1, kChunkSize);
    tensor.src = inputs.data();
    tensor.src_type = SIMDROPE_F32;
    tensor.rotate = 0;
    for (uint64_t first = 0; first < kInputCount; first += kChunkSize) {
      std::iota(inputs.begin(), inputs.end(), static_cast<uint32_t>(first));
      EncodeRange(type, inputs[0], kChunkSize, expected.data());
      for (const Plan& plan : plans) {
        ASSERT_TRUE(plan.Apply({tensor}, From(0, 1)).ok());
        if (actual == expected) continue;
        for (size_t i = 0; i < kChunkSize; ++i) {
          ASSERT_TRUE(actual[i] == expected[i] ||
                      IsAllowedToDiffer(type, plan.isa(), inputs[i], actual[i]))
              << plan.isa() << ": " << std::hex << inputs[i] << " gave " << actual[i];
        }
      }
    }
  }
}

}  // namespace
}  // namespace simdrope::test
