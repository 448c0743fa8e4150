// The tile product on tensor cores. A block of four warps makes a 64 x 64 tile, a warp 32 x 32.
//
// The next stage is fetched into registers while the present one is multiplied from shared memory.
// The finished tile is left in shared memory, where epilogues index it plainly.
#pragma once

#include "cuda/runtime.cuh"

namespace tiles::cuda {

constexpr int kTile = 64, kStage = 32;

// An operand is a row-major matrix from the tile's corner on. Its lines are either the items or
// the depth. Threads read along the lines, and each staging layout is padded so that neither those
// writes nor the fragments' reads meet in a bank.
template <class T, bool LinesAreItems>
struct Operand {
  const T* data;
  int64_t stride;
  const T* scales = nullptr;  // multiplies each line as it is read
  int64_t panel = kPanel;     // from one run of kPanel values in a line to the next

  static constexpr int kLength = LinesAreItems ? kStage : kTile;
  static constexpr int kPadded = LinesAreItems ? kStage + 4 : kTile + 8;
  static constexpr int kCount = kTile * kStage / kThreads, kJump = kThreads / kLength;

  __device__ static int staged(int item, int k) {
    return LinesAreItems ? item * kPadded + k : k * kPadded + item;
  }

  // This thread's share of the stage at depth `first`. What lies past an edge is zero, and unread.
  __device__ void fetch(T (&values)[kCount], int items, int64_t first, int64_t depth) const {
    const int left = int(lesser<int64_t>(depth - first, kStage));
    const int line = threadIdx.x / kLength, along = threadIdx.x % kLength;
    const int lines = along < (LinesAreItems ? left : items) ? (LinesAreItems ? items : left) : 0;
    const int64_t start = line + (LinesAreItems ? 0 : first);
    int64_t at =
        start * stride + (LinesAreItems ? first + along : along / kPanel * panel + along % kPanel);
#pragma unroll
    for (int n = 0; n < kCount; ++n, at += kJump * stride) {
      const bool inside = line + n * kJump < lines;
      values[n] = inside ? data[at] : T{};
      if (scales && inside) values[n] *= scales[start + n * kJump];
    }
  }

  __device__ static void publish(const T (&values)[kCount], T* stage) {
    stage += threadIdx.x / kLength * kPadded + threadIdx.x % kLength;
#pragma unroll
    for (int n = 0; n < kCount; ++n) stage[n * kJump * kPadded] = values[n];
  }
};
using ByRows = Operand<float, true>;
using ByColumns = Operand<float, false>;
using ByPanels = Operand<uint32_t, false>;

constexpr int kStageWords = kTile * (kStage + 4);
static_assert(kStageWords == kStage * (kTile + 8) && 2 * kStageWords >= kTile * (kTile + 1));

template <class T>
struct SharedTile {
  T words[2 * kStageWords];
  __device__ T& operator()(int i, int j) { return words[i * (kTile + 1) + j]; }
};

// Float32 accuracy from three TF32 products: each number is a high part plus a remainder. Tensor
// cores truncate as they add, so each stage starts from zero and is added to the total here.
struct Float32Math {
  using T = float;
  static constexpr int kStep = 8;

  template <class Read>
  __device__ static void split(Read read, int k, uint32_t& high, uint32_t& low) {
    const float value = read(k);
    high = (bits_as<uint32_t>(value) + 0x1000) & 0xffffe000;
    low = bits_as<uint32_t>(value - bits_as<float>(high));
  }

  struct Sums {
    float total[4] = {}, stage[4] = {};

    __device__ void add(const uint32_t (&a)[2][4], const uint32_t (&b)[2][2]) {
      mma_tf32(stage, a[1], b[0]);
      mma_tf32(stage, a[0], b[1]);
      mma_tf32(stage, a[0], b[0]);
    }
    __device__ void end_stage() {
#pragma unroll
      for (int c = 0; c < 4; ++c) total[c] += stage[c], stage[c] = 0;
    }
    __device__ float result(int c) const { return total[c]; }
  };
};

// The CPU's exact int16 product from four int8 products: a signed high byte and an unsigned low.
struct GridMath {
  using T = uint32_t;
  static constexpr int kStep = 16;

  // Any order of the depth will do, as long as both operands take the same.
  template <class Read>
  __device__ static void split(Read read, int k, uint32_t& high, uint32_t& low) {
    const uint32_t first = read(k), second = read(k + 8);
    high = __byte_perm(first, second, 0x7531);
    low = __byte_perm(first, second, 0x6420);
  }

  struct Sums {
    uint32_t high[4] = {}, middle[4] = {}, low[4] = {};

    __device__ void add(const uint32_t (&a)[2][4], const uint32_t (&b)[2][2]) {
      mma_bytes<true, true>(high, a[0], b[0]);
      mma_bytes<true, false>(middle, a[0], b[1]);
      mma_bytes<false, false>(low, a[1], b[1]);
      mma_bytes<false, true>(middle, a[1], b[0]);
    }
    __device__ void end_stage() {}
    __device__ uint32_t result(int c) const { return (high[c] << 16) + (middle[c] << 8) + low[c]; }
  };
};

// How many of `count` items lie in the tile that starts at `first`.
__device__ __forceinline__ int in_tile(int64_t first, int64_t count) {
  return int(lesser<int64_t>(count - first, kTile));
}

// tile(i, j) = sum over k of a(i, k) b(j, k). Every thread of the block must call it.
template <class Math, class A, class B>
__device__ __forceinline__ void multiply(SharedTile<typename Math::T>& tile, int rows, int columns,
                                         int64_t depth, const A a, const B b) {
  using T = typename Math::T;
  T *const a_stage = tile.words, *const b_stage = tile.words + kStageWords;
  const int g = lane() / 4, t = lane() % 4, top = warp() / 2 * 32, left = warp() % 2 * 32;
  typename Math::Sums sums[2][4];
  T next_a[A::kCount], next_b[B::kCount];
  a.fetch(next_a, rows, 0, depth);
  b.fetch(next_b, columns, 0, depth);

  for (int64_t first = 0; first < depth; first += kStage) {
    __syncthreads();
    a.publish(next_a, a_stage);
    b.publish(next_b, b_stage);
    __syncthreads();
    a.fetch(next_a, rows, first + kStage, depth);
    b.fetch(next_b, columns, first + kStage, depth);

#pragma unroll 1
    for (int k = t; k < kStage; k += Math::kStep) {
      uint32_t a_parts[2][2][4];
#pragma unroll
      for (int r = 0; r < 8; ++r) {
        const int m = r / 4, word = r % 4, row = top + m * 16 + word % 2 * 8 + g;
        Math::split([&](int at) { return a_stage[A::staged(row, at)]; }, k + word / 2 * 4,
                    a_parts[m][0][word], a_parts[m][1][word]);
      }
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        uint32_t b_parts[2][2];
#pragma unroll
        for (int word = 0; word < 2; ++word) {
          Math::split([&](int at) { return b_stage[B::staged(left + n * 8 + g, at)]; },
                      k + word * 4, b_parts[0][word], b_parts[1][word]);
        }
        sums[0][n].add(a_parts[0], b_parts);
        sums[1][n].add(a_parts[1], b_parts);
      }
    }
#pragma unroll
    for (int r = 0; r < 8; ++r) sums[r / 4][r % 4].end_stage();
  }

  __syncthreads();
#pragma unroll
  for (int r = 0; r < 32; ++r) {
    const int m = r / 16, n = r / 4 % 4, c = r % 4;
    tile(top + m * 16 + c / 2 * 8 + g, left + n * 8 + 2 * t + c % 2) = sums[m][n].result(c);
  }
  __syncthreads();
}

// Calls visit(i, j) for each cell within the edges, with neighbouring threads on neighbouring j.
template <class Visit>
__device__ __forceinline__ void for_each_cell(int rows, int columns, Visit visit) {
  const int j = threadIdx.x % kTile;
  for (int i = threadIdx.x / kTile; i < rows && j < columns; i += kThreads / kTile) visit(i, j);
}

// A block's tile, in a launch of `layers` grids of tiles over rows x columns.
struct Place {
  int64_t layer, top, left;
  int rows, columns;

  __device__ Place(int64_t all_rows, int64_t all_columns) {
    const unsigned across = unsigned(ceil_div(all_columns, kTile)),
                   down = unsigned(ceil_div(all_rows, kTile));
    layer = blockIdx.x / across / down;
    top = int64_t(blockIdx.x / across % down) * kTile;
    left = int64_t(blockIdx.x % across) * kTile;
    rows = in_tile(top, all_rows);
    columns = in_tile(left, all_columns);
  }
};

inline int64_t tiles_over(int64_t rows, int64_t columns) {
  return ceil_div(rows, kTile) * ceil_div(columns, kTile);
}

// The losses keep at most this many weights at a time, which fits an A100's second-level cache.
// Tests lower it, so that small inputs take several rounds.
#ifndef TILES_KEPT_WEIGHTS
#define TILES_KEPT_WEIGHTS (8 << 20)
#endif

// How many of `count` lines of `length` weights to take in a round: a whole number of tiles.
inline int64_t lines_in_round(int64_t count, int64_t length) {
  return lesser(count, greater<int64_t>(TILES_KEPT_WEIGHTS / length / kTile, 1) * kTile);
}

}  // namespace tiles::cuda
