// Cache hits, misses and evictions must all give the right plan.
#include <gtest/gtest.h>

#include "ggml/support/random_node.h"

namespace simdrope::test {
namespace {

TEST(GgmlPlanCacheTest, UsesNewPlanWhenFactorValuesChange) {
  uint32_t seed = 0;
  while (RandomNode(seed).factors == nullptr) ++seed;
  RandomNode random_node(seed);
  for (int iteration = 0; iteration < 40; ++iteration) {
    ggml_set_f32_1d(random_node.factors, 1, static_cast<float>(1 + iteration % 20));
    random_node.ExpectMatchesGgml();
  }
}

}  // namespace
}  // namespace simdrope::test
