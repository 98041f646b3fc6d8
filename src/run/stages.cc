#include "run/stages.h"

#include <algorithm>

#include "common/types.h"
#include "compiler.h"
#include "run/line_writer.h"
#include "run/normalizer.h"
#include "run/select_kernels.h"
#include "run/transposer.h"
#include "tuning.h"

namespace simdrope {
namespace {

// The tile that one stage reads and writes, with its element types.
struct StageView {
  const TileView& tile;
  simdrope_type src_type, dst_type;

  // The tile without the elements before index `first` of each head.
  TileView SkipElements(size_t first) const {
    TileView result = tile.MakeSubtile(0, tile.token_count, 0, tile.head_count);
    result.src += static_cast<int64_t>(first) * GetElementBytes(src_type);
    result.dst += static_cast<int64_t>(first) * GetElementBytes(dst_type);
    return result;
  }
};

// Runs a pipeline's stages on one tile after another.
class StageRunner {
 public:
  StageRunner(Rotation rotation, const Pipeline& pipeline, Normalizer& normalizer)
      : rotation_(rotation), plan_(*rotation.plan), pipeline_(pipeline), normalizer_(normalizer) {}

  // Runs every stage, from tile.src to tile.dst.
  void RunTile(const TileView& tile, size_t first_head, const Angles& angles) const {
    if (pipeline_.stage_count != 1) return RunStagesBuffered(*this, tile, first_head, angles);
    RunStage(pipeline_.stages[0], {tile, pipeline_.src_type, pipeline_.dst_type}, first_head,
             angles);
  }

  // One copy of the code for every kind of Writer, which saves 12 KiB.
  SIMDROPE_FLATTEN SIMDROPE_NOINLINE void RunTileOutOfLine(const TileView& tile, size_t first_head,
                                                           const Angles& angles) const {
    RunTile(tile, first_head, angles);
  }

 private:
  SIMDROPE_FLATTEN SIMDROPE_NOINLINE static void RunStagesBuffered(StageRunner runner,
                                                                   const TileView& tile,
                                                                   size_t first_head,
                                                                   const Angles& angles) {
    const Pipeline& pipeline = runner.pipeline_;
    alignas(kCacheLineBytes) float floats[kMaxTileFloats];
    auto* buffer = reinterpret_cast<char*>(floats);
    const auto head_stride = static_cast<ptrdiff_t>(pipeline.head_dim * sizeof(float));
    const ptrdiff_t token_stride = head_stride * static_cast<ptrdiff_t>(tile.head_count);
    for (size_t i = 0; i < pipeline.stage_count; ++i) {
      const bool is_first = i == 0;
      const bool is_last = i + 1 == pipeline.stage_count;
      const TileView stage_tile = {is_first ? tile.src : buffer,
                                   is_last ? tile.dst : buffer,
                                   is_first ? tile.src_token_stride : token_stride,
                                   is_first ? tile.src_head_stride : head_stride,
                                   is_last ? tile.dst_token_stride : token_stride,
                                   is_last ? tile.dst_head_stride : head_stride,
                                   tile.token_count,
                                   tile.head_count,
                                   is_first ? tile.prefetch_distance : 0};
      runner.RunStage(pipeline.stages[i],
                      {stage_tile, is_first ? pipeline.src_type : SIMDROPE_F32,
                       is_last ? pipeline.dst_type : SIMDROPE_F32},
                      first_head, angles);
    }
  }

  void RunStage(Stage stage, const StageView& view, size_t first_head, const Angles& angles) const {
    const KernelTable& kernel_table = *plan_.kernels;
    const auto get_tensor_kernels = [&]() -> const TensorKernels& {
      return SelectTensorKernels(plan_, pipeline_.schedule.store_mode, view.src_type,
                                 view.dst_type);
    };
    const auto prepare_rescale_params = [&]() -> const RescaleParams& {
      return normalizer_.PrepareRescaleParams(view.tile, view.src_type, first_head);
    };
    switch (stage) {
      case Stage::kConvert:
        if (view.tile.src != view.tile.dst)
          get_tensor_kernels().convert(view.tile, pipeline_.head_dim);
        return;
      case Stage::kCenter:
        return kernel_table.norm[GetElementTypeIndex(view.src_type)].center(view.tile,
                                                                            pipeline_.head_dim);
      case Stage::kNorm:
        return get_tensor_kernels().rescale(view.tile, pipeline_.head_dim,
                                            prepare_rescale_params());
      case Stage::kRotate:
        return Rotate(get_tensor_kernels(), view, angles);
      case Stage::kNormAndRotate:
        return NormAndRotate(get_tensor_kernels(), view, prepare_rescale_params(), angles);
      case Stage::kHadamard:
        return kernel_table.hadamard(view.tile, pipeline_.head_dim, pipeline_.hadamard);
      case Stage::kQuantize:
        return kernel_table.cache[GetCacheTypeIndex(view.dst_type)].quantize(
            view.tile, pipeline_.head_dim, pipeline_.cache_scale);
      case Stage::kDequantize:
        return kernel_table.cache[GetCacheTypeIndex(view.src_type)].dequantize(view.tile,
                                                                               pipeline_.head_dim);
    }
  }

  // Calls visit(first, count) for each range of a head's elements that is not rotated.
  template <class Visit>
  void ForEachUnrotatedRange(Visit visit) const {
    const size_t pair_count = rotation_.pair_count;
    const size_t first_half = pipeline_.rotary_offset;
    const size_t second_half =
        first_half + (plan_.pairing == SIMDROPE_HALF ? plan_.pair_count : pair_count);
    const size_t ranges[][2] = {{0, first_half},
                                {first_half + pair_count, second_half},
                                {second_half + pair_count, pipeline_.head_dim}};
    for (const auto& [begin, end] : ranges) {
      if (begin != end) visit(begin, end - begin);
    }
  }

  void Rotate(const TensorKernels& kernels, const StageView& view, const Angles& angles) const {
    const RotateKernel rotate = kernels.rotate[GetPairingIndex(plan_)];
    if (2 * angles.pair_count == pipeline_.head_dim)
      return rotate(view.tile, angles, plan_.pair_count);
    const size_t first =
        pipeline_.rotary_offset + (plan_.pairing == SIMDROPE_HALF ? 1 : 2) * angles.first_pair;
    if (angles.pair_count != 0) rotate(view.SkipElements(first), angles, plan_.pair_count);
    if (view.tile.src == view.tile.dst || angles.first_pair != 0) return;
    ForEachUnrotatedRange(
        [&](size_t begin, size_t count) { kernels.convert(view.SkipElements(begin), count); });
  }

  void NormAndRotate(const TensorKernels& kernels, const StageView& view,
                     const RescaleParams& params, const Angles& angles) const {
    const auto rotate = kernels.rescale_and_rotate[GetPairingIndex(plan_)];
    if (2 * angles.pair_count == pipeline_.head_dim)
      return rotate(view.tile, angles, plan_.pair_count, params);
    const auto get_params = [&](size_t first) {
      return RescaleParams{params.multipliers, params.weights + first, nullptr, 0, 0};
    };
    const size_t rotary_offset = pipeline_.rotary_offset;
    if (angles.pair_count != 0)
      rotate(view.SkipElements(rotary_offset), angles, plan_.pair_count, get_params(rotary_offset));
    ForEachUnrotatedRange([&](size_t begin, size_t count) {
      kernels.rescale(view.SkipElements(begin), count, get_params(begin));
    });
  }

  Rotation rotation_;
  const simdrope_plan& plan_;
  const Pipeline& pipeline_;
  Normalizer& normalizer_;
};

bool IsOneTile(const Pipeline& pipeline, const TileView& tile) {
  if (pipeline.schedule.store_mode == StoreMode::kWriteCombined ||
      pipeline.schedule.store_mode == StoreMode::kStrided || pipeline.HasTokenNorm())
    return false;
  const size_t head_count = tile.token_count * tile.head_count;
  return pipeline.IsConversionOnly() || pipeline.IsRotationOnly() ||
         (head_count <= kMaxTileHeads &&
          head_count * pipeline.head_dim <= pipeline.schedule.tile_capacity);
}

struct TileShape {
  size_t token_count, head_count;
};

TileShape SelectTileShape(const Pipeline& pipeline, const TileView& tile) {
  const size_t max_head_count =
      std::clamp<size_t>(pipeline.schedule.tile_capacity / pipeline.head_dim, 1, kMaxTileHeads);
  if (pipeline.schedule.store_mode == StoreMode::kStrided)
    return {std::min(tile.token_count, max_head_count),
            std::max<size_t>(max_head_count / tile.token_count, 1)};
  const bool are_tokens_adjacent =
      tile.dst_token_stride == static_cast<ptrdiff_t>(tile.head_count * GetDstHeadBytes(pipeline));
  const bool is_single_token =
      pipeline.schedule.store_mode == StoreMode::kWriteCombined && !are_tokens_adjacent;
  return {is_single_token ? 1 : std::max<size_t>(max_head_count / tile.head_count, 1),
          max_head_count};
}

// A writer's Open may redirect a tile to a buffer, which Close then copies to the destination. This
// writer has no buffer.
struct DirectWriter {
  DirectWriter(const KernelTable& /*kernels*/, const Pipeline& /*pipeline*/) {}
  void Open(TileView& /*tile*/) {}
  void Close(const TileView& /*tile*/) {}
  void Flush() {}
};

template <class Writer>
SIMDROPE_FLATTEN SIMDROPE_NOINLINE void RunTiles(Rotation rotation, const Pipeline& pipeline,
                                                 Normalizer& normalizer, const TileView& tile,
                                                 size_t first_head, const Angles& angles) {
  const TileShape shape = SelectTileShape(pipeline, tile);
  const StageRunner runner(rotation, pipeline, normalizer);
  Writer writer(*rotation.plan->kernels, pipeline);
  for (size_t token = 0; token < tile.token_count; token += shape.token_count) {
    const size_t token_count = std::min(shape.token_count, tile.token_count - token);
    for (size_t i = 0; i < token_count && pipeline.HasTokenNorm(); ++i)
      normalizer.ComputeTokenMultiplier(tile.MakeSubtile(token + i, 1, 0, tile.head_count),
                                        pipeline.src_type, i);
    for (size_t head = 0; head < tile.head_count; head += shape.head_count) {
      TileView subtile = tile.MakeSubtile(token, token_count, head,
                                          std::min(shape.head_count, tile.head_count - head));
      writer.Open(subtile);
      runner.RunTileOutOfLine(subtile, first_head + head, angles.SkipTokens(token));
      writer.Close(subtile);
    }
  }
  writer.Flush();
}

}  // namespace

SIMDROPE_FLATTEN void RunStages(Rotation rotation, const Pipeline& pipeline, const TileView& tile,
                                size_t first_head, const Angles& angles) {
  // If the plan has more than kAnglePairs pairs, each head is visited once for each range of that
  // many. Only a plain rotation has work to do after the first visit.
  if (angles.first_pair != 0 && !pipeline.IsRotationOnly()) return;
  Normalizer normalizer(*rotation.plan->kernels, pipeline);
  if (IsOneTile(pipeline, tile))
    return StageRunner(rotation, pipeline, normalizer).RunTile(tile, first_head, angles);
  const StoreMode store_mode = pipeline.schedule.store_mode;
  const auto run_tiles = store_mode == StoreMode::kStrided         ? RunTiles<Transposer>
                         : store_mode == StoreMode::kWriteCombined ? RunTiles<LineWriter>
                                                                   : RunTiles<DirectWriter>;
  run_tiles(rotation, pipeline, normalizer, tile, first_head, angles);
}

}  // namespace simdrope
