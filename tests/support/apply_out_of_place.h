#ifndef SIMDROPE_TESTS_SUPPORT_APPLY_OUT_OF_PLACE_H_
#define SIMDROPE_TESTS_SUPPORT_APPLY_OUT_OF_PLACE_H_

#include "support/each_isa.h"
#include "support/guarded_array.h"

namespace simdrope::test {

// Applies `plan` out of place to `src`, as one token with heads of `head_dim` elements.
inline GuardedArray ApplyOutOfPlace(const Plan& plan, const GuardedArray& src,
                                    simdrope_type dst_type, int64_t head_dim, int64_t position = 0,
                                    const Table* table = nullptr) {
  GuardedArray dst(dst_type, src.count());
  Tensor tensor = simdrope_dense(dst.GetAddress(0), dst_type, 1, src.count() / head_dim, head_dim);
  tensor.src = src.GetAddress(0);
  tensor.src_type = src.type();
  Options options = Part(0, 1);
  options.table = table;
  EXPECT_TRUE(IsOk(plan.Apply({tensor}, From(position, 1), options)));
  return dst;
}

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_APPLY_OUT_OF_PLACE_H_
