// Runs the stages of a pipeline on a TileView, which it splits into subtiles that fit in L1.
#ifndef SIMDROPE_RUN_STAGES_H_
#define SIMDROPE_RUN_STAGES_H_

#include <cstddef>

#include "run/job.h"
#include "run/pipeline.h"

namespace simdrope {

// `first_head` is the index, in the pipeline, of the tile's first head.
void RunStages(Rotation rotation, const Pipeline& pipeline, const TileView& tile, size_t first_head,
               const Angles& angles);

}  // namespace simdrope

#endif  // SIMDROPE_RUN_STAGES_H_
