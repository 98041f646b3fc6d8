// Converts the positions of a token block to the Coordinates that the kernels take.
#ifndef SIMDROPE_RUN_COORDINATES_H_
#define SIMDROPE_RUN_COORDINATES_H_

#include <cstdint>

#include "run/job.h"

namespace simdrope {

Coordinates::Kind ReadValues(const JobPositions& positions, TokenBlock block,
                             Coordinates& coordinates);

inline Coordinates::Kind ReadCoordinates(const JobPositions& positions, const TokenBlock& block,
                                         Coordinates& coordinates) {
  // Passes a copy, so that the job's address does not escape: see Job.
  if (positions.values != nullptr) return ReadValues(JobPositions{positions}, block, coordinates);
  for (int64_t i = 0; i < block.token_count; ++i)
    coordinates.integer[i][0] =
        static_cast<int32_t>(positions.start + (block.first_token + i) * positions.step);
  return Coordinates::kOneAxis;
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_COORDINATES_H_
