// The plans that are made from RoPE parameters, against ggml's own kernel.
#include <gtest/gtest.h>

#include "ggml/support/random_node.h"

namespace simdrope::test {
namespace {

TEST(GgmlRopeParamsTest, MatchesGgmlOnRandomNodes) {
  constexpr uint32_t kNodeCount = 3000;
  for (uint32_t seed = 0; seed < kNodeCount && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNode(seed).ExpectMatchesGgml();
  }
}

}  // namespace
}  // namespace simdrope::test
