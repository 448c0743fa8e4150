// What the gradients of both losses share. A tile of products becomes weights, which are kept for a
// round of its columns, the owners. An owner's gradient is then the weighted sum of the other
// side's rows, less a multiple of its own row.
#pragma once

#include "cuda/product.cuh"

namespace tiles::cuda {

// At most this many weights are kept at a time. Tests lower it, so that small inputs take several
// rounds.
#ifndef TILES_KEPT_WEIGHTS
#define TILES_KEPT_WEIGHTS (16 << 20)
#endif

// How many of `count` owners of `length` weights to take in a round: a whole number of tiles.
inline int64_t owners_in_round(int64_t count, int64_t length) {
  constexpr int kColumns = FloatTile::kColumns;
  return lesser(round_up(count, kRun),
                greater<int64_t>(TILES_KEPT_WEIGHTS / length / kColumns, 1) * kColumns);
}

// (owners, others). Weights span far more than a half's range, so each square of kRun has a scale.
struct Weights {
  int64_t owners, others, runs;
  Planes planes;
  float* scales;  // (owners / kRun, runs)
  float* shares;  // (tiles over the others, owners): they add up to the multiple of the own row

  Weights() = default;
  Weights(Arena& arena, int64_t owners, int64_t others)
      : owners(owners),
        others(others),
        runs(ceil_div(others, kRun)),
        planes(arena, owners, runs * kStageCores),
        scales(arena.take<float>(owners / kRun * runs)),
        shares(arena.take<float>(ceil_div(others, kRows) * owners)) {}

  // Each thread takes a column of the tile, whose first is owner `first`. weigh(i, run, share)
  // fills in the kRun weights from row i on, zero past the edges, and adds to the share.
  template <class Weigh>
  __device__ __forceinline__ void fill(const FloatTile& tile, int64_t first, Weigh weigh) const {
    if (warp() * kWarp >= tile.columns) return;
    const int64_t owner = first + threadIdx.x;
    float share = 0;
#pragma unroll 1
    for (int i = 0; i < tile.rows; i += kRun) {
      float run[kRun];
      weigh(i, run, share);
      if (owners) store(owner, tile.top + i, run);
    }
    if (owners) shares[tile.top / kRows * owners + owner] = share;
  }

  // The tile is (width, owners from `first` on). Calls write(j, sum, multiple) for the cells of
  // row threadIdx.x % kRows that fall to this thread.
  template <class Write>
  __device__ __forceinline__ void to_owners(const FloatTile& tile, int64_t first,
                                            Operand<true> other_rows, Write write) const {
    __shared__ float multiples[FloatTile::kColumns];
    if (int(threadIdx.x) < tile.columns) {
      float sum = 0;
      for (int64_t t = 0; t * kRows < others; ++t) sum += shares[t * owners + first + threadIdx.x];
      multiples[threadIdx.x] = sum;
    }
    const float* own = scales + first / kRun * runs;
    const int stride = int(runs), last = (tile.columns - 1) / kRun;
    tile.multiply(other_rows, planes.from<false>(first), others, [&](int run, int64_t stage) {
      return own[lesser(run, last) * stride + int(stage)];
    });
    for_own_cells(tile, [&](int j, float sum) { write(j, sum, multiples[j]); });
  }

  // The tile is (width, others), summed over `count` owners from `first` on. Calls write(j, sum).
  template <class Write>
  __device__ __forceinline__ void to_others(const FloatTile& tile, int64_t first, int64_t count,
                                            Operand<true> owner_rows, Write write) const {
    const float* own = scales + first / kRun * runs + tile.left / kRun;
    const int stride = int(runs), last = (tile.columns - 1) / kRun;
    tile.multiply(
        owner_rows, planes.from<true>(first, tile.left), count,
        [&](int run, int64_t stage) { return own[int(stage) * stride + lesser(run, last)]; });
    for_own_cells(tile, write);
  }

 private:
  template <class Visit>
  static __device__ __forceinline__ void for_own_cells(const FloatTile& tile, Visit visit) {
    const int i = threadIdx.x % kRows;
    if (i >= tile.rows) return;
#pragma unroll 8
    for (int j = threadIdx.x / kRows; j < tile.columns; j += kThreads / kRows) visit(j, tile(i, j));
  }

  __device__ __forceinline__ void store(int64_t owner, int64_t other, float (&run)[kRun]) const {
    float largest = 0;
#pragma unroll
    for (int r = 0; r < kRun; ++r) largest = fmaxf(largest, fabsf(run[r]));
    const Scaling scaling(warp_max(largest));
    if (lane() == 0) scales[owner / kRun * runs + other / kRun] = scaling.down;
#pragma unroll
    for (int r = 0; r < kRun; r += kCore) {
      uint32_t high[4], low[4];
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        split({run[r + 2 * w] * scaling.up, run[r + 2 * w + 1] * scaling.up}, high[w], low[w]);
      }
      planes.store(owner, other / kCore + r / kCore, high, low);
    }
  }
};

}  // namespace tiles::cuda
