// The ISAs, types and seeds that tests iterate over, and predicates on a Status.
#ifndef SIMDROPE_TESTS_SUPPORT_EACH_ISA_H_
#define SIMDROPE_TESTS_SUPPORT_EACH_ISA_H_

#include <gtest/gtest.h>

#include <cinttypes>
#include <cstdlib>
#include <string>

#include "simdrope/simdrope.hpp"

namespace simdrope::test {

struct TypePair {
  simdrope_type src;
  simdrope_type dst;
};

inline constexpr simdrope_pairing kPairings[] = {kHalf, kInterleaved};
inline constexpr simdrope_type kTypes[] = {SIMDROPE_F32, SIMDROPE_F16, SIMDROPE_BF16};
inline constexpr TypePair kConversions[] = {{SIMDROPE_F32, SIMDROPE_F32},
                                            {SIMDROPE_F16, SIMDROPE_F16},
                                            {SIMDROPE_BF16, SIMDROPE_BF16},
                                            {SIMDROPE_F32, SIMDROPE_F16},
                                            {SIMDROPE_F32, SIMDROPE_BF16}};
// Conversions that have no dedicated rotation kernel.
inline constexpr TypePair kRareConversions[] = {{SIMDROPE_F16, SIMDROPE_F32},
                                                {SIMDROPE_F16, SIMDROPE_BF16},
                                                {SIMDROPE_BF16, SIMDROPE_F32},
                                                {SIMDROPE_BF16, SIMDROPE_F16}};

// Calls visit(pairing, types) for each rotation kernel of an ISA.
template <class Visit>
void ForEachKernel(Visit visit) {
  for (const simdrope_pairing pairing : kPairings) {
    for (const TypePair types : kConversions) {
      SCOPED_TRACE(testing::Message()
                   << "pairing " << pairing << ", type " << types.src << " to " << types.dst);
      visit(pairing, types);
    }
  }
}

// The indices of a pair's two elements, within the rotary slice.
struct PairIndex {
  int64_t first;
  int64_t second;
};

inline PairIndex LocatePair(simdrope_pairing pairing, int64_t pair_count, int64_t pair) {
  return pairing == kHalf ? PairIndex{pair, pair + pair_count} : PairIndex{2 * pair, 2 * pair + 1};
}

struct SeedRange {
  uint32_t first = 0;
  uint32_t count = 2000;
};

// $SIMDROPE_TEST_SEEDS is FIRST:COUNT.
inline SeedRange GetSeedRange() {
  SeedRange seeds;
  if (const char* text = std::getenv("SIMDROPE_TEST_SEEDS")) {
    EXPECT_EQ(std::sscanf(text, "%" SCNu32 ":%" SCNu32, &seeds.first, &seeds.count), 2);
  }
  return seeds;
}

inline bool PromisesSameBits(const std::string& isa) { return isa != "scalar" && isa != "sse2"; }

inline testing::AssertionResult IsOk(const Status& status) {
  return testing::AssertionResult(status.ok()) << status.message();
}

// Succeeds if `status` is an error whose message contains `expected_message`.
inline testing::AssertionResult HasError(const Status& status,
                                         const std::string& expected_message) {
  const std::string message = status.message();
  return testing::AssertionResult(!status.ok() &&
                                  message.find(expected_message) != std::string::npos)
         << "expected an error containing \"" << expected_message << "\", but the message is \""
         << message << '"';
}

class IsaTest : public testing::TestWithParam<const char*> {
 protected:
  static Plan MakePlan(Settings settings) {
    settings.isa = GetParam();
    return Plan(settings);
  }
  static Plan MakePlan(int64_t rotary_dim, simdrope_pairing pairing, double base = 10000) {
    return MakePlan(simdrope_settings_of(rotary_dim, pairing, base));
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
// Declares a suite whose TEST_Ps run on every ISA of this CPU.
#define SIMDROPE_ISA_SUITE(Suite)                                          \
  using Suite = IsaTest;                                                   \
  INSTANTIATE_TEST_SUITE_P(Isa, Suite, testing::ValuesIn(AvailableIsas()), \
                           [](const auto& isa) { return std::string(isa.param); })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_EACH_ISA_H_
