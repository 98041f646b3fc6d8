// Copies a batch's segments into the workspace, and finds the one that holds a key.
#ifndef SIMDROPE_ATTENTION_SEGMENTS_H_
#define SIMDROPE_ATTENTION_SEGMENTS_H_

#include <algorithm>
#include <cstdint>

#include "attention/workspace.h"
#include "simdrope/attention.h"

namespace simdrope::attention {

// Omits the segments that move no key, and joins adjacent ones with equal deltas, because each
// boundary ends a tile. Returns the number written. `batch` must have passed CheckBatch.
inline int64_t LowerSegments(const simdrope_batch& batch, Segment* segments) {
  Segment* end = segments;
  for (int64_t i = 0; i < batch.segment_count; ++i) {
    const simdrope_segment& source = batch.segments[i];
    Segment segment = {
        source.sequence, {source.first_key, source.first_key + source.key_count}, {}};
    for (size_t axis = 0; axis < segment.deltas.size(); ++axis)
      segment.deltas[axis] = static_cast<int32_t>(source.position_deltas[axis]);
    if (source.key_count == 0 || segment.deltas == PositionDeltas()) continue;
    if (end != segments && end[-1].sequence == segment.sequence &&
        end[-1].keys.end == segment.keys.begin && end[-1].deltas == segment.deltas) {
      end[-1].keys.end = segment.keys.end;
    } else {
      *end++ = segment;
    }
  }
  return end - segments;
}

// Returns the segment that holds `key`. If none does, returns the gap around it, with deltas of 0.
inline Segment FindSegment(const Workspace& workspace, int64_t sequence, int64_t key) {
  const Segment* const begin = workspace.segments;
  const Segment* const end = begin + workspace.segment_count;
  const Segment* next = std::partition_point(begin, end, [&](const Segment& segment) {
    return segment.sequence != sequence ? segment.sequence < sequence : segment.keys.end <= key;
  });
  const bool has_next = next != end && next->sequence == sequence;
  if (has_next && next->keys.begin <= key) return *next;
  const bool has_previous = next != begin && next[-1].sequence == sequence;
  return {sequence,
          {has_previous ? next[-1].keys.end : 0, has_next ? next->keys.begin : INT64_MAX},
          {}};
}

// Moves the boundary between two splits up to the end of a tile of its segment. Otherwise the
// boundary would add a partial tile to the one that ends the segment.
inline int64_t AlignToTile(const Workspace& workspace, int64_t sequence, int64_t key) {
  if (workspace.segment_count == 0) return key;
  const KeyRange keys = FindSegment(workspace, sequence, key).keys;
  return std::min(keys.begin + RoundUp(key - keys.begin, int64_t{kTileKeyCount}), keys.end);
}

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_SEGMENTS_H_
