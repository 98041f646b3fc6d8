// Converts a simdrope.Norm to the library's norm.
#ifndef SIMDROPE_PYTHON_NORM_ARGUMENT_H_
#define SIMDROPE_PYTHON_NORM_ARGUMENT_H_

#include <optional>

#include "python/array.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::python {

class NormArgument {
 public:
  // Raises TypeError unless `norm` is a simdrope.Norm. `is_prevalidated` means that its arrays meet
  // the condition of Array::Prevalidated.
  NormArgument(nb::handle norm, bool is_prevalidated);

  const Norm& norm() const { return norm_; }
  // Null if the Norm's field is None.
  const Array* weights() const { return weights_ ? &*weights_ : nullptr; }
  const Array* biases() const { return biases_ ? &*biases_ : nullptr; }

 private:
  Norm norm_;
  std::optional<Array> weights_, biases_;
};

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_NORM_ARGUMENT_H_
