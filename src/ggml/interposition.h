// Finds the function that a call would have reached without libsimdrope_preload.so. A process can
// hold several copies of ggml, such as llama.cpp's and whisper.cpp's, so that depends on the
// caller.
#ifndef SIMDROPE_GGML_INTERPOSITION_H_
#define SIMDROPE_GGML_INTERPOSITION_H_

namespace simdrope::ggml {

struct Definition {
  void* function = nullptr;  // null if there is none, or if it could be any of several
  void* library = nullptr;   // for dlsym. It is never closed, so the library stays loaded
  bool is_final = false;     // loading another library cannot change it
};

// `caller` is an address in the calling code. Throws std::bad_alloc.
Definition FindDefinition(const char* name, const void* caller);

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_INTERPOSITION_H_
