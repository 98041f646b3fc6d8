#ifndef SIMDROPE_COMMON_ENUM_NAME_H_
#define SIMDROPE_COMMON_ENUM_NAME_H_

#include <cstdio>

#include "compiler.h"
#include "simdrope/simdrope.h"

namespace simdrope {

// For error messages: the name of a value of any public enum, else its number. No two enums share a
// value, so this also names a value that was passed for the wrong parameter.
class EnumName {
 public:
  SIMDROPE_COLD SIMDROPE_NOINLINE explicit EnumName(int value) {
    const char* name = FindName(value);
    if (name != nullptr) {
      std::snprintf(text_, sizeof text_, "SIMDROPE_%s", name);
    } else {
      std::snprintf(text_, sizeof text_, "%d", value);
    }
  }

  const char* c_str() const { return text_; }

 private:
  static const char* FindName(int value) {
#define SIMDROPE_NAME(name) \
  case SIMDROPE_##name:     \
    return #name
    switch (value) {
      SIMDROPE_NAME(F32);
      SIMDROPE_NAME(F16);
      SIMDROPE_NAME(BF16);
      SIMDROPE_NAME(I32);
      SIMDROPE_NAME(I64);
      SIMDROPE_NAME(F64);
      SIMDROPE_NAME(BOOL);
      SIMDROPE_NAME(Q8_0);
      SIMDROPE_NAME(Q4_0);
      SIMDROPE_NAME(F8_E4M3);
      SIMDROPE_NAME(I8);
      SIMDROPE_NAME(AVAILABLE);
      SIMDROPE_NAME(NOT_IN_CPU);
      SIMDROPE_NAME(NOT_IN_BUILD);
      SIMDROPE_NAME(HALF);
      SIMDROPE_NAME(INTERLEAVED);
      SIMDROPE_NAME(LINEAR);
      SIMDROPE_NAME(NTK);
      SIMDROPE_NAME(DYNAMIC_NTK);
      SIMDROPE_NAME(YARN);
      SIMDROPE_NAME(LONGROPE);
      SIMDROPE_NAME(LLAMA3);
      SIMDROPE_NAME(PROPORTIONAL);
      SIMDROPE_NAME(BLOCKS);
      SIMDROPE_NAME(ROUND_ROBIN);
      SIMDROPE_NAME(AXIAL);
      SIMDROPE_NAME(PER_PAIR);
      SIMDROPE_NAME(START);
      SIMDROPE_NAME(SEQUENCE_STARTS);
      SIMDROPE_NAME(IDS);
      SIMDROPE_NAME(CONSTANT);
      SIMDROPE_NAME(FORWARD);
      SIMDROPE_NAME(INVERSE);
      SIMDROPE_NAME(TRANSPOSE);
      SIMDROPE_NAME(RMS_NORM);
      SIMDROPE_NAME(TOKEN_RMS_NORM);
      SIMDROPE_NAME(LAYER_NORM);
      default:
        return nullptr;
    }
#undef SIMDROPE_NAME
  }

  char text_[32];
};

}  // namespace simdrope

#endif  // SIMDROPE_COMMON_ENUM_NAME_H_
