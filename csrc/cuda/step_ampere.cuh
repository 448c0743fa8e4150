// A step of a product by `mma`, for every device but Hopper. Each warp takes 16 of the 64 rows, so
// that the sums lie where Hopper's `wgmma` leaves them.
#pragma once

#include "cuda/stage.cuh"

namespace tiles::cuda {

__device__ __forceinline__ void show_copies() {}
__device__ __forceinline__ void begin_steps() {}
__device__ __forceinline__ void end_steps() {}

template <class Sum, int Count>
__device__ __forceinline__ void await_steps(Sum (&)[Count]) {}

// The cores of items 16 n to 16 n + 15.
template <Kind Numbers, bool Across>
__device__ __forceinline__ void load_items(uint32_t (&to)[4], Step<Numbers, Across> step, int n) {
  const int matrix = lane() / kCore;
  load_cores<Across>(
      to, step.lines + (2 * n + matrix % 2) * kStageRow + matrix / 2 * kPair + lane() % kCore);
}

// c += a b', or c = a b' if `fresh`.
template <class Sum, int Count, Kind A, bool AcrossA, Kind B, bool AcrossB>
__device__ __forceinline__ void add_step(Sum (&c)[Count], Step<A, AcrossA> a, Step<B, AcrossB> b,
                                         bool fresh = false) {
  uint32_t rows[4], columns[4];
  load_items(rows, a, warp());
#pragma unroll
  for (int r = 0; r < Count; ++r) c[r] = fresh ? 0 : c[r];
#pragma unroll
  for (int n = 0; n < Count / 8; ++n) {
    load_items(columns, b, n);
    mma<A, B>(c + 8 * n, rows, columns[0], columns[2]);
    mma<A, B>(c + 8 * n + 4, rows, columns[1], columns[3]);
  }
}

}  // namespace tiles::cuda
