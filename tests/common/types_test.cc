// The sizes of the element types.
#include <utility>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

TEST(TypesTest, ReportsTheByteCountOfEveryType) {
  const std::pair<simdrope_type, int64_t> sizes[] = {
      {SIMDROPE_F32, 256},    {SIMDROPE_F16, 128}, {SIMDROPE_BF16, 128}, {SIMDROPE_I32, 256},
      {SIMDROPE_I64, 512},    {SIMDROPE_F64, 512}, {SIMDROPE_Q8_0, 68},  {SIMDROPE_Q4_0, 36},
      {SIMDROPE_F8_E4M3, 64}, {SIMDROPE_I8, 64}};
  for (const auto& [type, bytes] : sizes) EXPECT_EQ(simdrope_bytes_of(type, 64), bytes) << type;
}

}  // namespace
}  // namespace simdrope::test
