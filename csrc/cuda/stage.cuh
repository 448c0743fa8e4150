// An operand's stage in shared memory: for every eight items, four pairs of cores of the depth.
#pragma once

#include "cuda/planes.cuh"

namespace tiles::cuda {

constexpr int kStageCores = 4, kStageRow = kStageCores * kPair;

// One step of a product takes two cores of the depth, from the high or the low plane.
template <Kind Numbers, bool Across = false>
struct Step {
  const uint4* lines;

  __device__ Step(const uint4* stage, int step, bool low)
      : lines(stage + 2 * step * kPair + low * kCore) {}
};

// Starts this thread's copies for the stage at core `first` of the depth. What lies past an edge is
// zero, and unread.
template <int Items, bool Across>
__device__ __forceinline__ void fetch(uint4* stage, const Operand<Across>& operand, int items,
                                      int64_t first, int64_t cores) {
  constexpr int kJump = kThreads / kStageRow;
  const int item = threadIdx.x / kStageRow;
  const int64_t core = first + threadIdx.x / kPair % kStageCores;
  const uint4* from = operand.corner + item * operand.item_step() + core * operand.depth_step() +
                      threadIdx.x % kPair;
  const int left = core < cores ? items - item * kCore : 0;
#pragma unroll
  for (int n = 0; n < Items / kCore / kJump; ++n, from += kJump * operand.item_step()) {
    copy_later(stage + n * kThreads + threadIdx.x, from, n * kJump * kCore < left);
  }
}

}  // namespace tiles::cuda
