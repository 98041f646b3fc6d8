// The masks that the adapter replaces by a causal band.
#include "ggml/mask_analysis.h"

#include <gtest/gtest.h>

#include <string>

namespace simdrope::test {
namespace {

// In `rows`, 0 is a visible key, b has a bias, and - is hidden.
ggml::MaskStructure Analyze(const std::string& rows, int64_t sequence_count, int64_t token_count) {
  std::vector<uint16_t> biases;
  for (const char key : rows) {
    if (key != ' ') biases.push_back(key == '-' ? 0xFC00 : key == 'b' ? 0x3C00 : 0);
  }
  const int64_t key_count = static_cast<int64_t>(biases.size()) / sequence_count / token_count;
  return ggml::AnalyzeMask(simdrope_describe_mask(biases.data(), SIMDROPE_F16, sequence_count, 1,
                                                  token_count, key_count),
                           sequence_count);
}

TEST(MaskAnalysisTest, FindsEachSequencesLengthAndTheWindow) {
  const ggml::MaskStructure structure = Analyze("000--- 0000--  0----- 00----", 2, 2);
  EXPECT_EQ(structure.key_counts, std::vector<int64_t>({4, 2}));
  EXPECT_EQ(structure.causal_window, 0);
  EXPECT_EQ(Analyze("00---- 000--- -000-- --000-", 1, 4).causal_window, 3);
}

TEST(MaskAnalysisTest, KeepsEveryOtherMask) {
  for (const char* rows :
       {"0-0- 0000", "00b- 0000", "000- 000-", "-00- -000", "00-- 0000", "---- 000-", "0000 000-"})
    EXPECT_EQ(Analyze(rows, 1, 2).causal_window, std::nullopt) << rows;
}

}  // namespace
}  // namespace simdrope::test
