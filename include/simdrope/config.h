/* Optional: a plan's settings from the text of a Hugging Face config.json. Link simdrope::config.
 *
 * It never guesses. What it cannot be sure of is an error that names the cause. */
#ifndef SIMDROPE_CONFIG_H_
#define SIMDROPE_CONFIG_H_

#include "simdrope/simdrope.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SIMDROPE_MAX_CONFIG_BYTES (16 << 20)
#define SIMDROPE_MAX_CONFIG_LAYERS 4096

typedef struct simdrope_config simdrope_config;

/* A file may state a rotary width in a key that transformers ignores for its model type, and that
 * other runtimes use. With 0, creating a layer whose two widths differ is an error. */
typedef enum simdrope_rotary_width
#ifdef __cplusplus
    : int /* as in C, any int is a value that can be checked */
#endif
{ SIMDROPE_WIDTH_FROM_CONFIG = 9001,      /* as the file states it */
  SIMDROPE_WIDTH_FROM_TRANSFORMERS = 9002 /* from only the keys that transformers reads */
} simdrope_rotary_width;

/* `text` is UTF-8, and need not end in a zero. With a `pairing` of 0, the model type decides it.
 * Any other pairing overrides that, and also allows a model type that the reader does not know. On
 * failure, *config is null. A model without RoPE gives SIMDROPE_NO_ROPE. */
SIMDROPE_API simdrope_status simdrope_config_parse(const char* text, size_t bytes,
                                                   simdrope_pairing pairing,
                                                   simdrope_config** config, simdrope_error* error);
/* As simdrope_config_parse, which passes a `rotary_width` of 0. A model type that transformers does
 * not have gets the file's width in either case. */
SIMDROPE_API simdrope_status simdrope_config_parse_with_width(const char* text, size_t bytes,
                                                              simdrope_pairing pairing,
                                                              simdrope_rotary_width rotary_width,
                                                              simdrope_config** config,
                                                              simdrope_error* error);
SIMDROPE_API void simdrope_config_destroy(simdrope_config* config);

/* Fails for the few models where the reader cannot tell which layers rotate. */
SIMDROPE_API simdrope_status simdrope_config_count_layers(const simdrope_config* config,
                                                          int64_t* count, simdrope_error* error);

/* The model's types of layer that have RoPE, if it names any; null past the end. */
SIMDROPE_API const char* simdrope_config_layer_type(const simdrope_config* config, size_t index);

/* What one layer's attention needs. The sizes are 0 in a layer that has no attention. */
typedef struct simdrope_layer {
  simdrope_settings settings; /* for simdrope_plan_create; its pointers live as long as this */
  int64_t heads, kv_heads;
  int64_t head_dim, rotary_offset; /* of Q */
  int rotates;                     /* 0 for a layer without RoPE, whose `settings` are not valid */
  /* The first layer whose plan is the same as this one's, which may be this layer. It is -1 from
   * simdrope_layer_create, which has no index. */
  int64_t same_plan_as;

  /* For the runtime to apply, outside the rotation. */
  double softmax_multiplier; /* multiplies 1/sqrt(head_dim); 1 except in DeepSeek's YaRN */
  /* The query at position p is multiplied by 1 + beta * ln(1 + floor((p + offset) / period)), as in
   * Llama 4 and Ministral 3. In other models, beta is 0. */
  double query_scale_beta;
  int64_t query_scale_period, query_scale_offset;
} simdrope_layer;

/* Layer `index`, from 0. `length` is the number of positions that the plan is to serve, and may be
 * 0 where it makes no difference. On failure, *layer is null. */
SIMDROPE_API simdrope_status simdrope_layer_create_at(const simdrope_config* config, int64_t index,
                                                      int64_t length, simdrope_layer** layer,
                                                      simdrope_error* error);

/* What all the layers of one type share; with a null `layer_type`, all that have attention. Fails
 * if they differ or only some rotate, and with SIMDROPE_NO_ROPE if none does. */
SIMDROPE_API simdrope_status simdrope_layer_create(const simdrope_config* config,
                                                   const char* layer_type, int64_t length,
                                                   simdrope_layer** layer, simdrope_error* error);
SIMDROPE_API void simdrope_layer_destroy(simdrope_layer* layer);

#ifdef __cplusplus
}
#endif

#endif /* SIMDROPE_CONFIG_H_ */
