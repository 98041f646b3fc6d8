// Must not compile. Each test defines POINTER, and looks for its expected compiler error.
#include "simdrope/simdrope.hpp"

simdrope::Tensor MakeTensor(const float* source, POINTER destination) {
  return simdrope::Into(simdrope::Dense(source, 1, 1, 2), destination);
}
