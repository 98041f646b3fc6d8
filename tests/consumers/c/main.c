/* Plain C99, through pkg-config or CMake. */
#include <simdrope/config.h>
#include <simdrope/simdrope.h>
#include <stdio.h>

int main(void) {
  float x[] = {1, 2, 3, 4};
  simdrope_error error;
  simdrope_plan* plan = NULL;
  const simdrope_settings settings = simdrope_settings_of(4, SIMDROPE_HALF, 10000);
  const simdrope_tensor tensor = simdrope_dense(x, SIMDROPE_F32, 1, 1, 4);
  const simdrope_positions positions = simdrope_from(1, 1);
  if (simdrope_plan_create(&settings, &plan, &error) != SIMDROPE_OK ||
      simdrope_apply(plan, &tensor, 1, &positions, NULL, &error) != SIMDROPE_OK) {
    puts(error.message);
    return 1;
  }
#ifdef WITH_CONFIG
  if (simdrope_config_layer_type(NULL, 0) != NULL) return 1;
#endif
  printf("simdrope %s on %s: %f\n", simdrope_version(), simdrope_plan_isa(plan), x[0]);
  simdrope_plan_destroy(plan);
  return x[0] > -1.984112F && x[0] < -1.984110F ? 0 : 1;
}
