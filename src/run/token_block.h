// A token block: consecutive tokens whose angles are computed together.
#ifndef SIMDROPE_RUN_TOKEN_BLOCK_H_
#define SIMDROPE_RUN_TOKEN_BLOCK_H_

#include <cstddef>
#include <cstdint>

namespace simdrope {

// `token_count` consecutive tokens of one sequence, starting at index `first_token`.
struct TokenBlock {
  int64_t sequence;
  int64_t first_token;
  int64_t token_count;
};

// The strides between sequences and between tokens, in an array with an entry for each token.
struct TokenStrides {
  ptrdiff_t sequence, token;

  ptrdiff_t GetOffset(const TokenBlock& block) const {
    return block.sequence * sequence + block.first_token * token;
  }
};

}  // namespace simdrope

#endif  // SIMDROPE_RUN_TOKEN_BLOCK_H_
