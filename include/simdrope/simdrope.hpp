// The C++ interface. simdrope.h holds the contract, and constructors.hpp makes the arguments.
//
// Nothing here throws but AvailableIsas, whose vector may fail to allocate. A method that returns a
// pointer into its object is deleted for temporaries: give the object a name first.
#ifndef SIMDROPE_SIMDROPE_HPP_
#define SIMDROPE_SIMDROPE_HPP_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "simdrope/constructors.hpp"
#include "simdrope/simdrope.h"

namespace simdrope {
inline namespace v0_3 {

// Best first.
inline std::vector<const char*> AvailableIsas() {
  std::vector<const char*> names;
  for (size_t i = 0; const simdrope_isa* isa = simdrope_isa_at(i); ++i) {
    if (isa->availability == SIMDROPE_AVAILABLE) names.push_back(isa->name);
  }
  return names;
}

class [[nodiscard]] Status {
 public:
  // Runs a C call that takes a simdrope_error*.
  template <class Call>
  explicit Status(Call call) noexcept : code_(call(&error_)) {}

  bool ok() const noexcept { return code_ == SIMDROPE_OK; }
  // The request was valid, but this library does not support it.
  bool unsupported() const noexcept { return code_ == SIMDROPE_UNSUPPORTED; }
  simdrope_status code() const noexcept { return code_; }
  const char* message() const& noexcept { return ok() ? "" : error_.message; }
  const char* message() const&& = delete;

 private:
  simdrope_error error_;  // left uninitialised, as clearing it would slow a one-token call
  simdrope_status code_;
};

namespace detail {

// Owns one of the library's objects, or holds the error status of its creation.
template <class T, void (*kDestroy)(T*)>
class Owner {
 public:
  const Status& status() const& noexcept {
    return pointer_ || !status_.ok() ? status_ : GetEmptyStatus();
  }
  Status status() const&& noexcept { return status(); }
  const T* get() const& noexcept { return pointer_.get(); }
  const T* get() const&& = delete;

 protected:
  Owner() noexcept : status_(GetEmptyStatus()) {}

  // Runs a C call that takes a T** and a simdrope_error*, unless `prior` is a failure.
  template <class Call>
  explicit Owner(Call call, const Status* prior = nullptr) noexcept
      : status_(prior != nullptr && !prior->ok() ? *prior : Status([&](simdrope_error* error) {
          T* object = nullptr;
          const simdrope_status code = call(&object, error);
          pointer_.reset(object);
          return code;
        })) {}

 private:
  static const Status& GetEmptyStatus() noexcept {
    static const Status kEmpty([](simdrope_error* error) {
      *error = {"this object is empty: it was default-constructed, or moved from"};
      return SIMDROPE_INVALID_ARGUMENT;
    });
    return kEmpty;
  }

  struct Deleter {
    void operator()(T* pointer) const noexcept { kDestroy(pointer); }
  };
  std::unique_ptr<T, Deleter> pointer_;  // first, as the initialiser of status_ sets it
  Status status_;
};

}  // namespace detail

// Converts, normalises, transforms or stores tensors that all have rotate = 0.
inline Status Apply(const Tensor* tensors, size_t count, const Options& options = {}) noexcept {
  return Status([&](simdrope_error* error) {
    return simdrope_apply(nullptr, tensors, count, nullptr, &options, error);
  });
}

inline Status Apply(std::initializer_list<Tensor> tensors, const Options& options = {}) noexcept {
  return Apply(tensors.begin(), tensors.size(), options);
}

class Layer;

// If the settings are rejected, status() and every call return that error.
class Plan : public detail::Owner<simdrope_plan, simdrope_plan_destroy> {
 public:
  // An empty plan, to assign to later.
  Plan() noexcept = default;
  explicit Plan(const Settings& settings) noexcept : Owner(Creator(settings)) {}
  Plan(int64_t rotary_dim, Pairing pairing, double base) noexcept
      : Plan(SettingsOf(rotary_dim, pairing, base)) {}
  Plan(int64_t rotary_dim, Pairing pairing, double base, const Scaling& scaling) noexcept
      : Plan(AttachScalingAndAxes(SettingsOf(rotary_dim, pairing, base), &scaling, nullptr)) {}
  Plan(int64_t rotary_dim, Pairing pairing, double base, const Axes& axes) noexcept
      : Plan(AttachScalingAndAxes(SettingsOf(rotary_dim, pairing, base), nullptr, &axes)) {}
  Plan(int64_t rotary_dim, Pairing pairing, double base, const Scaling& scaling,
       const Axes& axes) noexcept
      : Plan(AttachScalingAndAxes(SettingsOf(rotary_dim, pairing, base), &scaling, &axes)) {}
  // For a layer of a config, whose error status it inherits. config.hpp defines it.
  inline explicit Plan(const Layer& layer) noexcept;

  const char* isa() const noexcept { return simdrope_plan_isa(get()); }  // outlives the plan
  int64_t rotary_dim() const noexcept { return simdrope_plan_rotary_dim(get()); }
  Pairing pairing() const noexcept { return simdrope_plan_pairing(get()); }
  double amplitude() const noexcept { return simdrope_plan_amplitude(get()); }
  int axis_count() const noexcept { return simdrope_plan_axis_count(get()); }
  int64_t max_length() const noexcept { return simdrope_plan_max_length(get()); }
  const double* frequencies() const& noexcept { return simdrope_plan_frequencies(get()); }
  const double* frequencies() const&& = delete;
  const uint8_t* axis_of_pair() const& noexcept { return simdrope_plan_axis_of_pair(get()); }
  const uint8_t* axis_of_pair() const&& = delete;

  Status Apply(const Tensor* tensors, size_t count, const Positions& positions,
               const Options& options = {}) const noexcept {
    return CallIfValid([&](simdrope_error* error) {
      return simdrope_apply(get(), tensors, count, &positions, &options, error);
    });
  }
  Status Apply(std::initializer_list<Tensor> tensors, const Positions& positions,
               const Options& options = {}) const noexcept {
    return Apply(tensors.begin(), tensors.size(), positions, options);
  }
  Status Shift(const Tensor* tensors, size_t count, const Positions& deltas,
               const Options& options = {}) const noexcept {
    return CallIfValid([&](simdrope_error* error) {
      return simdrope_shift(get(), tensors, count, &deltas, &options, error);
    });
  }
  Status Shift(std::initializer_list<Tensor> tensors, const Positions& deltas,
               const Options& options = {}) const noexcept {
    return Shift(tensors.begin(), tensors.size(), deltas, options);
  }
  Status FillTable(const Table& table, const Positions& positions,
                   const Options& options = {}) const noexcept {
    return CallIfValid([&](simdrope_error* error) {
      return simdrope_fill_table(get(), &table, &positions, &options, error);
    });
  }

 private:
  struct Creator {
    explicit Creator(const Settings& plan_settings) noexcept : settings(plan_settings) {}
    simdrope_status operator()(simdrope_plan** plan, simdrope_error* error) const noexcept {
      return simdrope_plan_create(&settings, plan, error);
    }
    const Settings& settings;
  };

  Plan(const Settings& settings, const Status& prior) noexcept : Owner(Creator(settings), &prior) {}

  static Settings AttachScalingAndAxes(Settings settings, const Scaling* scaling,
                                       const Axes* axes) noexcept {
    settings.scaling = scaling;
    settings.axes = axes;
    return settings;
  }

  template <class Function>
  Status CallIfValid(Function function) const noexcept {
    return get() != nullptr ? Status(function) : status();
  }
};

}  // namespace v0_3
}  // namespace simdrope

#endif  // SIMDROPE_SIMDROPE_HPP_
