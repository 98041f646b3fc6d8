// The C++ wrappers: type deduction, defaults, and compile errors for pointers into temporaries.
#include <type_traits>
#include <utility>

#include "simdrope/config.hpp"
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

static_assert(TypeOf<long long>::value == SIMDROPE_I64 && TypeOf<int>::value == SIMDROPE_I32);
static_assert(TypeOf<long>::value == (sizeof(long) == 8 ? SIMDROPE_I64 : SIMDROPE_I32));
#if defined(__x86_64__) && defined(__FLT16_MAX__)
static_assert(TypeOf<_Float16>::value == SIMDROPE_F16);
#endif
static_assert(!std::is_convertible_v<decltype(Dense<const float>(nullptr, 1, 1, 2)), Tensor>);

template <class T, class Function>
constexpr bool AcceptsOnlyLvalues(Function /*function*/) {
  return std::is_invocable_v<Function, const T&> && !std::is_invocable_v<Function, T> &&
         !std::is_invocable_v<Function, const T>;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and the parts of an expression
#define SIMDROPE_ACCEPTS_ONLY_LVALUES(Type, ...) \
  AcceptsOnlyLvalues<Type>([](auto&& argument) -> decltype(void(__VA_ARGS__)) {})
#define SIMDROPE_ARGUMENT std::forward<decltype(argument)>(argument)
// NOLINTEND(bugprone-macro-parentheses)

TEST(CxxLayerTest, RejectsPointersIntoTemporaries) {
  const bool rejects_temporary[] = {
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Status, SIMDROPE_ARGUMENT.message()),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Plan, SIMDROPE_ARGUMENT.status().message()),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Plan, SIMDROPE_ARGUMENT.frequencies()),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Plan, SIMDROPE_ARGUMENT.axis_of_pair()),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Plan, SIMDROPE_ARGUMENT.get()),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Config, SIMDROPE_ARGUMENT.get()),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Layer, SIMDROPE_ARGUMENT->settings),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Slots, IntoCache<float>(Tensor{}, nullptr, SIMDROPE_ARGUMENT)),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(
          Slots, IntoHeadMajorCache<float>(Tensor{}, nullptr, SIMDROPE_ARGUMENT)),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Slots, Cache<float>(nullptr, SIMDROPE_ARGUMENT, 1, 2)),
      SIMDROPE_ACCEPTS_ONLY_LVALUES(Slots,
                                    HeadMajorCache<float>(nullptr, SIMDROPE_ARGUMENT, 1, 2))};
  for (size_t i = 0; i < std::size(rejects_temporary); ++i) EXPECT_TRUE(rejects_temporary[i]) << i;

  const Status& status = Plan(3, kHalf, 1e4).status();
  EXPECT_TRUE(HasError(status, "rotary_dim is 3"));
}

TEST(CxxLayerTest, EmptyPlanReportsAnErrorUntilAssigned) {
  float x[] = {1, 0};
  std::vector<Plan> plans(2);
  EXPECT_TRUE(HasError(plans[0].Apply({Dense(x, 1, 1, 2)}, From(1, 1)), "empty"));
  plans[0] = Plan(2, kHalf, 1e4);
  plans[1] = std::move(plans[0]);
  EXPECT_TRUE(HasError(plans[0].status(), "empty"));
  EXPECT_TRUE(IsOk(plans[1].Apply({Dense(x, 1, 1, 2)}, From(1, 1), Options())));
  EXPECT_NEAR(x[0], 0.540302, 1e-6);
}

TEST(CxxLayerTest, PlanTakesTheSettingsOrErrorOfALayer) {
  EXPECT_EQ(Plan(Layer(Config(R"({"model_type": "llama", "head_dim": 8})"))).rotary_dim(), 8);
  const Layer failed(Config("["));
  EXPECT_EQ(failed->heads, 0);
  EXPECT_TRUE(HasError(Plan(failed).Apply({}, From(0, 0)), "not a JSON object"));
}

TEST(CxxLayerTest, PlanAcceptsNamedScalingAndAxes) {
  const auto get_last_frequency = [](const Scaling& scaling) {
    const Plan plan(4, kHalf, 100, scaling);
    return plan.frequencies()[1];
  };
  const double factors[] = {1, 2, 1, 5};
  EXPECT_DOUBLE_EQ(get_last_frequency(LinearScaling(2)), 0.05);
  EXPECT_DOUBLE_EQ(get_last_frequency(NtkScaling(4)), 0.025);
  EXPECT_DOUBLE_EQ(get_last_frequency(DynamicNtkScaling(3, 8, 16)), 0.025);
  EXPECT_DOUBLE_EQ(get_last_frequency(YarnScaling(4, 8)), 0.025);
  EXPECT_DOUBLE_EQ(get_last_frequency(LongRopeScaling(4, 8, 9, factors, factors + 2)), 0.02);
  EXPECT_DOUBLE_EQ(get_last_frequency(Llama3Scaling(8, 8)), 0.0125);
  EXPECT_DOUBLE_EQ(get_last_frequency(ProportionalScaling(0.5)), 0);

  const Plan blocks(8, kHalf, 100, BlockAxes(2, 2));
  const Plan round_robin(8, kHalf, 100, LinearScaling(2), RoundRobinAxes(2, 2));
  const Plan axial(8, kHalf, 100, AxialAxes(2, 2));
  EXPECT_EQ((std::vector{blocks.axis_of_pair()[1], round_robin.axis_of_pair()[1]}),
            (std::vector<uint8_t>{0, 1}));
  EXPECT_EQ((std::vector{round_robin.frequencies()[0], axial.frequencies()[2]}),
            (std::vector{0.5, 1.0}));
}

TEST(VersionTest, HeaderMatchesLibrary) {
  int major = 0;
  int minor = 0;
  int patch = 0;
  ASSERT_EQ(std::sscanf(simdrope_version(), "%d.%d.%d", &major, &minor, &patch), 3);
  EXPECT_EQ(major * 10000 + minor * 100 + patch, SIMDROPE_VERSION_NUMBER);
}

}  // namespace
}  // namespace simdrope::test
