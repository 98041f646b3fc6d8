// Attention's tuning constants. Unlike the rotation's, they change the order of sums, and so the
// last bits of a result.
#ifndef SIMDROPE_ATTENTION_TUNING_H_
#define SIMDROPE_ATTENTION_TUNING_H_

#include <cstddef>
#include <cstdint>

namespace simdrope::attention {

// Measured on AMD Zen 3 with AVX2. A row is one query head of one token.

// From this many rows for each KV head, a tile of the cache is converted once for all of them.
// Fewer rows read the cache directly.
inline constexpr int64_t kMinPackedRowCount = 21;
// The same for quantised keys that a direct product converts to fp32, once for every four rows.
inline constexpr int64_t kMinQuantizedPackedRowCount = 12;

// Rows that go through the scores, the softmax and the values together. More reuse each column of a
// packed tile while it is in L1, until they overflow L1 themselves.
inline constexpr size_t kPackedRowBlock = 24;

// Limits on a work item's rows, and on the floats of their queries and outputs. Larger items
// convert each tile less often, and take more workspace and more of L2.
inline constexpr int64_t kMaxPackedItemRowCount = 480;
inline constexpr int64_t kMaxItemFloatCount = 280 << 10;
// The limit on rows over all KV heads of an item that reads the cache directly.
inline constexpr int64_t kMaxDirectItemRowCount = 128;

// Key ranges are split until a batch has about this many splits of equal cost, counting each KV
// head apart. More splits balance more threads, and each has a partial result to write and merge.
inline constexpr double kTargetSplitCount = 64;
// The same for direct products, counting all KV heads together. Threads that take separate keys
// read a token-major cache in order, and threads that take separate heads do not.
inline constexpr double kTargetDirectSplitCount = 8;
inline constexpr int64_t kMinSplitKeyCount = 256;
// Many rows also need this many keys for each row, as their partial results no longer fit in L2.
inline constexpr int64_t kMinSplitKeysPerRow = 2;
// Reading a key costs about as much as multiplying it with this many rows.
inline constexpr int64_t kKeyCostInRows = 4;

// KV heads are divided into groups until each thread has this many work items.
inline constexpr int64_t kMinItemsPerPart = 4;

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_TUNING_H_
