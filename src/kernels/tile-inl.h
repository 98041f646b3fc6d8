// Loops over the heads of a TileView.
#if defined(SIMDROPE_KERNELS_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_TILE_INL_H_
#undef SIMDROPE_KERNELS_TILE_INL_H_
#else
#define SIMDROPE_KERNELS_TILE_INL_H_
#endif

#include "common/simd/vectors-inl.h"
#include "kernels/kernel_arguments.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// Calls visit(src, dst, head index in the token, head index in the tile) for each head.
template <class Src, class Dst, class Visit>
HWY_INLINE void ForEachHead(const TileView& view, const Visit& visit) {
  // A copy, which no store can alias.
  const TileView tile = view.MakeSubtile(0, view.token_count, 0, view.head_count);
  size_t index = 0;
  for (ptrdiff_t token = 0; token < static_cast<ptrdiff_t>(tile.token_count); ++token) {
    const char* src = tile.src + token * tile.src_token_stride;
    char* dst = tile.dst + token * tile.dst_token_stride;
    for (size_t head = 0; head != tile.head_count;
         ++head, src += tile.src_head_stride, dst += tile.dst_head_stride)
      visit(reinterpret_cast<const Src*>(src), reinterpret_cast<Dst*>(dst), head, index++);
  }
}

// If each token's heads are adjacent, merges them into one long head and updates `element_count`.
// That saves the loop set-up for each head.
template <class Src, class Dst>
HWY_INLINE TileView MergeAdjacentHeads(const TileView& tile, size_t& element_count) {
  const bool is_adjacent =
      tile.src_head_stride == static_cast<ptrdiff_t>(element_count * sizeof(Src)) &&
      tile.dst_head_stride == static_cast<ptrdiff_t>(element_count * sizeof(Dst));
  if (is_adjacent) element_count *= tile.head_count;
  return tile.MakeSubtile(0, tile.token_count, 0, is_adjacent ? 1 : tile.head_count);
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
