/* simdrope: rotary position embedding (RoPE) for CPUs.
 *
 * At position p, pair i = (a, b) of a head becomes
 *     amplitude * (a cos - b sin, a sin + b cos)  of the angle  p * frequency[i].
 *
 * - cos and sin are within 1.5e-7 at every position of int32's range. Outputs are computed in fp32
 *   and rounded once, to nearest even.
 * - Vector ISAs with FMA give the same bits, for any batching, layout or split into parts.
 * - A call on tensors never allocates, locks, prints or throws. A plan is immutable, so any number
 *   of threads may share it.
 * - A bad argument gives a status and, if `error` is not null, a message. Nothing is written.
 *
 * Make each struct with a constructor from constructors.h, then change any field. Strides count
 * elements and may be negative.
 *
 * Before 1.0, a new minor version may change the structs, so compile with the header of the library
 * that you link. A struct starts with its own size, and any other size than the library's is
 * rejected. */
#ifndef SIMDROPE_SIMDROPE_H_
#define SIMDROPE_SIMDROPE_H_

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(SIMDROPE_BUILDING_SHARED)
#define SIMDROPE_API __declspec(dllexport)
#elif defined(SIMDROPE_BUILDING_SHARED)
#define SIMDROPE_API __attribute__((visibility("default")))
#else
#define SIMDROPE_API
#endif

#ifdef __cplusplus
#define SIMDROPE_ENUM : int /* as in C, any int is a value that can be checked */
extern "C" {
#else
#define SIMDROPE_ENUM
#endif

#define SIMDROPE_VERSION_MAJOR 0
#define SIMDROPE_VERSION_MINOR 3
#define SIMDROPE_VERSION_PATCH 0
/* For comparisons in #if: 0.3.0 is 300, and 1.12.3 is 11203. */
#define SIMDROPE_VERSION_NUMBER \
  (SIMDROPE_VERSION_MAJOR * 10000 + SIMDROPE_VERSION_MINOR * 100 + SIMDROPE_VERSION_PATCH)

#define SIMDROPE_MAX_ROTARY_DIM 16384
#define SIMDROPE_MAX_TENSORS 16
#define SIMDROPE_MAX_AXES 4
#define SIMDROPE_MAX_NORM_HEAD_DIM 2048 /* see simdrope_tensor */
#define SIMDROPE_MAX_VIEW_RANK 12

/* The value of a field that neither the caller nor a constructor has set. */
#define SIMDROPE_UNSTATED (-1)

/* The version of the library that is linked, as "major.minor.patch". */
SIMDROPE_API const char* simdrope_version(void);

typedef enum simdrope_status SIMDROPE_ENUM {
  SIMDROPE_OK = 0,
  SIMDROPE_INVALID_ARGUMENT = 1,
  SIMDROPE_UNAVAILABLE_ISA = 2,
  SIMDROPE_OUT_OF_MEMORY = 3,
  SIMDROPE_UNSUPPORTED = 4, /* valid, but not implemented: use your own code */
  SIMDROPE_NO_ROPE = 5      /* from config.h: the model, or the type of layer, has no RoPE */
} simdrope_status;

/* Written only when a call fails. */
typedef struct simdrope_error {
  char message[512];
} simdrope_error;

/* From here on, each enum has its own range of values. So a value from the wrong enum is rejected,
 * and so is one of ggml's or ONNX's. */
typedef enum simdrope_type SIMDROPE_ENUM {
  SIMDROPE_F32 = 1001,
  SIMDROPE_F16 = 1002,
  SIMDROPE_BF16 = 1003,
  SIMDROPE_I32 = 1101,  /* positions and slots */
  SIMDROPE_I64 = 1102,  /* positions and slots */
  SIMDROPE_F64 = 1103,  /* positions only */
  SIMDROPE_BOOL = 1104, /* attention masks only: one byte each */
  /* Cache types: for a destination, a shift in place and attention. docs/key-cache.md has their
     rules. */
  SIMDROPE_Q8_0 = 1201,    /* ggml's: blocks of 32 elements in 34 bytes */
  SIMDROPE_Q4_0 = 1202,    /* ggml's: blocks of 32 elements in 18 bytes */
  SIMDROPE_F8_E4M3 = 1203, /* value / the cache's scale */
  SIMDROPE_I8 = 1204       /* value / the cache's scale */
} simdrope_type;

/* ---- Instruction sets ---- */

typedef enum simdrope_availability SIMDROPE_ENUM {
  SIMDROPE_AVAILABLE = 2001,
  SIMDROPE_NOT_IN_CPU = 2002,
  SIMDROPE_NOT_IN_BUILD = 2003
} simdrope_availability;

typedef struct simdrope_isa {
  const char* name;
  simdrope_availability availability;
  int vector_bits; /* 0 for "scalar" and for an ISA that is not available */
} simdrope_isa;

/* The ISAs of this architecture, best first and "scalar" last; null past the end. */
SIMDROPE_API const simdrope_isa* simdrope_isa_at(size_t index);

/* ---- Plans ---- */

/* There is no default: the wrong pairing gives wrong results silently. */
typedef enum simdrope_pairing SIMDROPE_ENUM {
  SIMDROPE_HALF = 3001,       /* elements i and i + rotary_dim/2: NeoX, Hugging Face Llama */
  SIMDROPE_INTERLEAVED = 3002 /* elements 2i and 2i + 1: GPT-J, complex multiply, GGUF Llama */
} simdrope_pairing;

/* Rules that extend a model's context. docs/models.md has the formulas. */
typedef enum simdrope_rule SIMDROPE_ENUM {
  SIMDROPE_LINEAR = 4001,
  SIMDROPE_NTK = 4002,         /* `factor` is Hunyuan's alpha */
  SIMDROPE_DYNAMIC_NTK = 4003, /* needs both lengths */
  SIMDROPE_YARN = 4004,        /* needs original_length */
  SIMDROPE_LONGROPE = 4005,    /* needs both lengths */
  SIMDROPE_LLAMA3 = 4006,      /* needs original_length */
  SIMDROPE_PROPORTIONAL = 4007
} simdrope_rule;

/* A rule ignores the fields of the others. */
typedef struct simdrope_scaling {
  size_t size;
  simdrope_rule rule;
  int truncate; /* YaRN */
  double factor;
  int64_t original_length; /* the length that the model was trained on */
  int64_t length;          /* the length to serve; see simdrope_plan_max_length */
  double attention_factor; /* YaRN and LongRoPE; 0 uses the rule's formula */
  double beta_fast, beta_slow, mscale, mscale_all_dim; /* YaRN */
  const double* short_factors;                         /* LongRoPE: rotary_dim/2 of each */
  const double* long_factors;
  double low_freq_factor, high_freq_factor; /* Llama 3 */
  double proportion;                        /* proportional: the fraction of pairs that rotate */
} simdrope_scaling;

/* In M-RoPE and in vision models, a token has several coordinates, called axes, and each pair is
 * rotated by one of them. The layout says which. `sections` is the number of pairs for each axis.
 * In ROUND_ROBIN, once an axis has all its pairs, those that would go to it go to axis 0. */
typedef enum simdrope_axis_layout SIMDROPE_ENUM {
  SIMDROPE_BLOCKS = 5001,      /* one axis after the other: Qwen2-VL, GLM-4V */
  SIMDROPE_ROUND_ROBIN = 5002, /* axes 0, 1, 2, 0, 1, 2...: Qwen3-VL */
  SIMDROPE_AXIAL = 5003,       /* as BLOCKS, but the frequencies start again for each: Flux, Wan */
  SIMDROPE_PER_PAIR = 5004     /* as `axis_of_pair` says */
} simdrope_axis_layout;

typedef struct simdrope_axes {
  size_t size;
  simdrope_axis_layout layout;
  int count;
  int sections[SIMDROPE_MAX_AXES];
  const uint8_t* axis_of_pair;
} simdrope_axes;

typedef struct simdrope_settings {
  size_t size;
  int64_t rotary_dim; /* even */
  simdrope_pairing pairing;
  double base;               /* frequency[i] = base^(-2i / rotary_dim) */
  const double* frequencies; /* if not null, used instead: rotary_dim/2 radians per position */
  double amplitude;          /* multiplies the scaling rule's amplitude */
  const simdrope_scaling* scaling; /* may be null */
  const simdrope_axes* axes;       /* null for one axis */
  const char* isa;    /* null: the environment's SIMDROPE_ISA, else the best available */
  int64_t max_length; /* if not 0, positions >= max_length are rejected */
} simdrope_settings;

typedef struct simdrope_plan simdrope_plan;

/* Keeps no pointer into `settings`. On failure, *plan is null. */
SIMDROPE_API simdrope_status simdrope_plan_create(const simdrope_settings* settings,
                                                  simdrope_plan** plan, simdrope_error* error);
SIMDROPE_API void simdrope_plan_destroy(simdrope_plan* plan);

/* For a null plan, each of these returns 0 or null. The arrays have rotary_dim/2 entries, and live
 * as long as the plan. */
SIMDROPE_API const char* simdrope_plan_isa(const simdrope_plan* plan);
SIMDROPE_API int64_t simdrope_plan_rotary_dim(const simdrope_plan* plan);
SIMDROPE_API simdrope_pairing simdrope_plan_pairing(const simdrope_plan* plan);
SIMDROPE_API const double* simdrope_plan_frequencies(const simdrope_plan* plan);
SIMDROPE_API double simdrope_plan_amplitude(const simdrope_plan* plan);
SIMDROPE_API int simdrope_plan_axis_count(const simdrope_plan* plan);
SIMDROPE_API const uint8_t* simdrope_plan_axis_of_pair(const simdrope_plan* plan);
/* The first position that the plan rejects, or 0 if it has no such limit. Dynamic NTK and
 * LongRoPE's short factors have one, because a longer sequence needs other frequencies. */
SIMDROPE_API int64_t simdrope_plan_max_length(const simdrope_plan* plan);

/* ---- Caches ---- */

/* One key cache or one value cache: its memory, its layout and its number format. Make it once, and
 * pass it to simdrope_make_store and simdrope_make_shift, so that the two cannot disagree.
 *
 * Element i of head h, in row r of page p, is at
 *     p * page_stride + r * token_stride + h * head_stride + i * element_stride.
 * A cache without pages is one page that holds every row. In Q8_0 and Q4_0, element_stride must be
 * 1, and head_dim and the other strides must be multiples of 32. */
typedef struct simdrope_cache_descriptor {
  size_t size;
  void* data;
  simdrope_type type; /* F32, F16, BF16 or a cache type */
  int64_t page_count, page_size, head_count, head_dim;
  int64_t page_stride, token_stride, head_stride, element_stride;
  /* For F8_E4M3 and I8: the cache holds value / scale. If it is UNSTATED, F8_E4M3 uses 1, and a
   * store into I8 is an error. */
  float scale;
  /* The group size of the Hadamard transform that the stored heads have: a power of two from 32 to
   * 512 that divides head_dim, or 0 for no transform. */
  int hadamard;
} simdrope_cache_descriptor;

/* Maps each token to a row of a cache. Token t of sequence b has the slot
 *     values[b * batch_stride + t * token_stride].
 * Slot s is row s % page_size of page s / page_size, and -1 skips the token.
 *
 * A shift rejects a slot that appears twice. A store allows it, as for a scratch row that takes all
 * padding; that row's contents are then unspecified. */
typedef struct simdrope_slots {
  size_t size;
  const void* values;
  simdrope_type type; /* I32 or I64 */
  int64_t batch_stride, token_stride;
  int64_t batch, tokens;    /* the shape of `values` */
  int64_t pages, page_size; /* read only by the short forms in constructors.h */
} simdrope_slots;

/* ---- Calls ---- */

typedef struct simdrope_strides {
  int64_t batch, token, head;
} simdrope_strides;

typedef enum simdrope_norm_kind SIMDROPE_ENUM {
  SIMDROPE_RMS_NORM = 8001, /* x / sqrt(mean(x^2) + epsilon), over each head: Qwen3, Gemma 3 */
  SIMDROPE_TOKEN_RMS_NORM = 8002, /* the same over all of a token's heads at once: OLMo 2 */
  SIMDROPE_LAYER_NORM = 8003      /* RMS_NORM of x - mean(x), over each head: Cohere, StableLM */
} simdrope_norm_kind;

/* Each element is normalised, multiplied by its weight, and has its bias added. */
typedef struct simdrope_norm {
  size_t size;
  double epsilon;
  const void* weights; /* null for none */
  simdrope_type type;  /* of the weights and the biases */
  int add_one;         /* the weight is 1 + weights[i], as in Gemma */
  const void* biases;  /* null for none */
  /* The number of weights, which is also the number of biases: head_dim if the heads share them, or
   * heads * head_dim if each has its own. UNSTATED means head_dim. */
  int64_t count;
  simdrope_norm_kind kind;
  int after_rotation; /* as in Hunyuan and Llama 4; not for TOKEN_RMS_NORM */
} simdrope_norm;

/* The fields of a destination's descriptor that simdrope_tensor's dst fields do not hold. */
typedef struct simdrope_dst_format {
  int64_t page_count, page_size; /* UNSTATED if the destination is not a cache */
  int64_t head_count, head_dim;  /* UNSTATED if the tensor was given no destination */
  float scale;
  int hadamard;
} simdrope_dst_format;

/* Q, K or V, shaped [batch][tokens][heads][head_dim], and where its result goes. The destination
 * must be the source itself, or share no byte with anything else in the call. The source is fp32,
 * fp16 or bf16. The destination is any of those, or a cache type. Elements outside the rotary slice
 * are copied, or left unchanged in place.
 *
 * head_dim is at most SIMDROPE_MAX_NORM_HEAD_DIM (2048) if the tensor has any of these: a norm, a
 * scale, a Hadamard transform, a cache type, an element stride, or a rotation from a 16-bit type
 * into another type. */
typedef struct simdrope_tensor {
  size_t size;
  int64_t heads, head_dim;
  int64_t rotary_offset; /* where in a head the rotary slice starts */
  const void* src;
  void* dst;
  simdrope_type src_type, dst_type;
  simdrope_strides src_strides, dst_strides; /* in a cache, `batch` is the page stride */
  /* Optional stages. They run in the same pass, in fp32, with one rounding at the end. */
  const simdrope_norm* norm;   /* may be null */
  const simdrope_slots* slots; /* may be null; needs a cache as the destination */
  float scale;                 /* multiplies the whole head, after the norm */
  int rotate;                  /* 1 by default; 0 skips the rotation, as for V */
  /* 0, or a power of two from 32 to 512. After the rotation and the norm, each group of this many
   * elements is multiplied by the orthonormal Hadamard matrix, in Sylvester's order. INVERSE and
   * TRANSPOSE do that first instead, and a shift does it both before and after. */
  int hadamard;
  /* As a descriptor's `scale`. This and `hadamard` are UNSTATED by default, and then take the
   * values of the cache's descriptor. A value that contradicts the descriptor is an error. */
  float cache_scale;
  int64_t dst_element_stride; /* 1, except in a transposed cache */
  /* Set by the constructors. Do not change them. */
  int64_t batch, tokens;         /* of the source */
  int64_t first_head, all_heads; /* of a packed source */
  simdrope_dst_format dst_format;
} simdrope_tensor;

/* Token t of sequence b is at position: */
typedef enum simdrope_positions_kind SIMDROPE_ENUM {
  SIMDROPE_START = 6001,           /* start + t */
  SIMDROPE_SEQUENCE_STARTS = 6002, /* values[b * batch_stride] + t */
  SIMDROPE_IDS = 6003,             /* values[b * batch_stride + t * token_stride] */
  SIMDROPE_CONSTANT = 6004         /* start */
} simdrope_positions_kind;

/* How many sequences and tokens a call has, and each token's position. A call with no tokens does
 * nothing. */
typedef struct simdrope_positions {
  size_t size;
  int64_t batch, tokens;
  simdrope_positions_kind kind;
  simdrope_type type; /* of `values`: I32, I64, or without a table F32 or F64 */
  int64_t start;
  const void* values;
  int64_t batch_stride, token_stride;
  int64_t axis_stride; /* from one axis's values to the next's; with 0, all axes share them */
} simdrope_positions;

/* A caller's own cos and sin. Pair i of row r, for sequence b, is element
 *     b * batch_stride + r * row_stride + i * element_stride
 * of `cos` and of `sin`. Only simdrope_fill_table writes through the pointers. */
typedef struct simdrope_table {
  size_t size;
  const void* cos;
  const void* sin;
  simdrope_type type;
  int64_t rows, pairs; /* `pairs` must be the plan's */
  int64_t batch_stride, row_stride, element_stride;
  int64_t repeat_offset; /* if not 0, each value is stored twice, this many elements apart */
} simdrope_table;

typedef enum simdrope_direction SIMDROPE_ENUM {
  SIMDROPE_FORWARD = 7001,
  SIMDROPE_INVERSE = 7002,  /* undoes FORWARD: rotates back and divides by the amplitude */
  SIMDROPE_TRANSPOSE = 7003 /* the backward pass: rotates back and multiplies by the amplitude */
} simdrope_direction;

typedef struct simdrope_options {
  size_t size;
  /* To use several threads, make the same call on each, with `part` from 0 to parts - 1. Each does
   * its part of the work, and all get the same status. */
  int part, parts;
  simdrope_direction direction;
  /* If not null, cos and sin come from the row of this table at a token's position. The plan's
   * frequencies and amplitude are then unused, and the direction cannot be INVERSE. */
  const simdrope_table* table;
  int check_only; /* if not 0, the call returns its status and writes nothing */
  /* On x86-64, a call on 32 MiB or more uses non-temporal stores. Set this to prevent that. */
  int keep_in_cache;
  /* The ISA of a call without a plan, which must otherwise be null. For null, the call uses the
   * best available, or SIMDROPE_ISA as the first such call found it in the environment. */
  const char* isa;
} simdrope_options;

/* Normalises, rotates and stores `count` tensors, usually Q, K and V. Each token's angles are
 * computed once for all of them. `options` may be null. If every tensor has rotate = 0, `plan` and
 * `positions` may be null too.
 *
 * A query needs the Hadamard transform of its keys. So if one rotated tensor has a `hadamard` above
 * 0, each other rotated tensor must state its own, or get the same from its descriptor. */
SIMDROPE_API simdrope_status simdrope_apply(const simdrope_plan* plan,
                                            const simdrope_tensor* tensors, size_t count,
                                            const simdrope_positions* positions,
                                            const simdrope_options* options, simdrope_error* error);

/* Moves keys that are already rotated, by `deltas` (CONSTANT or IDS) positions. The amplitude is
 * not applied again, and a token whose delta is 0 keeps its bits. To move rows of a cache, pass
 * simdrope_make_shift. Takes no norm, scale or table. A cache type or an element stride is shifted
 * only in place. A cache type needs a stated `hadamard`, from its descriptor or from the tensor. */
SIMDROPE_API simdrope_status simdrope_shift(const simdrope_plan* plan,
                                            const simdrope_tensor* tensors, size_t count,
                                            const simdrope_positions* deltas,
                                            const simdrope_options* options, simdrope_error* error);

/* Writes amplitude * cos and amplitude * sin for token t into row t. `options` may be null. */
SIMDROPE_API simdrope_status simdrope_fill_table(const simdrope_plan* plan,
                                                 const simdrope_table* table,
                                                 const simdrope_positions* positions,
                                                 const simdrope_options* options,
                                                 simdrope_error* error);

/* An array of any rank, outermost dimension first. In Q8_0 and Q4_0, an element is a whole block.
 */
typedef struct simdrope_view {
  size_t size;
  const void* data;
  simdrope_type type;
  int rank;
  const int64_t* shape;
  const int64_t* strides;
} simdrope_view;

/* The overlap check of simdrope_apply, for a host that splits one array over several calls. Returns
 * OK if no two elements of `written` share a byte, and none shares one with `read`. `read` may be
 * null. */
SIMDROPE_API simdrope_status simdrope_check_overlap(const simdrope_view* written,
                                                    const simdrope_view* read,
                                                    simdrope_error* error);

#ifdef __cplusplus
}
#endif
#undef SIMDROPE_ENUM

#include "simdrope/constructors.h"

#endif /* SIMDROPE_SIMDROPE_H_ */
