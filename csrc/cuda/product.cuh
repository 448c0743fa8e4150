// The tile product on tensor cores. A block of four warps makes a tile of 64 rows.
//
// Two stages are on their way to shared memory while a third is multiplied. The finished tile takes
// their place, and epilogues index it plainly. Three blocks share one of Hopper's multiprocessors,
// so the tensor cores have work while a block is in its epilogue.
#pragma once

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "cuda/step_hopper.cuh"
#else
#include "cuda/step_ampere.cuh"
#endif

#define TILES_PRODUCT_KERNEL __global__ void __launch_bounds__(kThreads, 3)

namespace tiles::cuda {

constexpr int kRows = 64, kStages = 3;

// The side of the squares that share a scale, and the depth of a stage of halves.
constexpr int kRun = kStageCores * kCore;

// Float32's accuracy from three products of halves. Tensor cores truncate as they add, so each
// stage starts from zero, takes its small terms first, and is added to the total here.
struct FloatSums {
  using T = float;
  static constexpr int kColumns = 128, kLineDepth = 8;
  float total[kColumns / 2] = {}, stage[kColumns / 2] = {}, scales[kColumns / kRun];

  template <bool AcrossA, bool AcrossB, class Scale>
  __device__ void start(const uint4* a, const uint4* b, Scale scale, int64_t index) {
    begin_steps();
#pragma unroll
    for (int n = 0; n < 6; ++n) {
      add_step(stage, Step<Kind::kHalf, AcrossA>(a, n % 2, n / 2 == 0),
               Step<Kind::kHalf, AcrossB>(b, n % 2, n / 2 == 1), n == 0);
    }
    end_steps();
#pragma unroll
    for (int run = 0; run < kColumns / kRun; ++run) scales[run] = scale(run, index);
  }

  __device__ void finish() {
    await_steps(stage);
#pragma unroll
    for (int r = 0; r < kColumns / 2; ++r) total[r] += stage[r] * scales[2 * r / kRun];
  }

  __device__ float result(int r) const { return total[r]; }
};

// The CPU's exact int16 product from four int8 products: a signed high byte and an unsigned low.
struct GridSums {
  using T = uint32_t;
  static constexpr int kColumns = 64, kLineDepth = 16;
  uint32_t high[kColumns / 2] = {}, middle[kColumns / 2] = {}, low[kColumns / 2] = {};

  template <bool, bool>
  __device__ void start(const uint4* a, const uint4* b, std::nullptr_t, int64_t) {
    begin_steps();
#pragma unroll
    for (int n = 0; n < 2; ++n) {
      const Step<Kind::kSigned> a_high(a, n, false), b_high(b, n, false);
      const Step<Kind::kUnsigned> a_low(a, n, true), b_low(b, n, true);
      add_step(high, a_high, b_high);
      add_step(middle, a_high, b_low);
      add_step(low, a_low, b_low);
      add_step(middle, a_low, b_high);
    }
    end_steps();
  }

  __device__ void finish() { await_steps(high), await_steps(middle), await_steps(low); }

  __device__ uint32_t result(int r) const { return (high[r] << 16) + (middle[r] << 8) + low[r]; }
};

// A block's tile, in a launch of `layers` grids of tiles over rows x columns. Blocks go down bands
// of rows, so that those which run together find their operands in the cache.
template <class Sums>
struct Tile {
  using T = typename Sums::T;
  static constexpr int kColumns = Sums::kColumns, kBand = 16;
  static constexpr int kStageLines = (kRows + kColumns) / kCore * kStageRow;
  static constexpr int kSharedBytes = kStages * kStageLines * sizeof(uint4);
  // Odd, so that neither a row nor a column of the tile meets itself in a bank.
  static constexpr int kStride = kColumns + 9;
  static_assert(kRows * kStride * sizeof(T) <= kSharedBytes);

  int64_t layer, top, left;
  int rows, columns;

  static __host__ __device__ int64_t count(int64_t all_rows, int64_t all_columns) {
    return ceil_div(all_rows, kRows) * ceil_div(all_columns, kColumns);
  }

  template <class Kernel, class... Arguments>
  static void launch(Kernel kernel, int64_t blocks, uintptr_t stream, Arguments... arguments) {
    launch_with(kSharedBytes, kernel, blocks, stream, arguments...);
  }

  __device__ Tile(unsigned block, int64_t all_rows, int64_t all_columns) {
    const unsigned down = unsigned(ceil_div(all_rows, kRows)),
                   across = unsigned(ceil_div(all_columns, kColumns));
    const unsigned index = block % (down * across), above = index / across / kBand * kBand;
    const unsigned height = lesser<unsigned>(down - above, kBand), in_band = index - above * across;
    layer = block / (down * across);
    top = int64_t(above + in_band % height) * kRows;
    rows = int(lesser<int64_t>(all_rows - top, kRows));
    move_to(int64_t(in_band / height) * kColumns, all_columns);
  }

  __device__ void move_to(int64_t column, int64_t all_columns) {
    left = column;
    columns = int(lesser<int64_t>(all_columns - left, kColumns));
  }

  __device__ T& operator()(int i, int j) const {
    return reinterpret_cast<T*>(shared_memory())[i * kStride + j];
  }

  // (i, j) = sum over k of a(i, k) b(j, k), for floats times scale(j / kRun, k / kRun).
  // Every thread of the block must call it.
  template <class A, class B, class Scale = std::nullptr_t>
  __device__ __forceinline__ void multiply(const A a, const B b, int64_t depth,
                                           Scale scale = {}) const {
    constexpr int kLinesOfA = kRows / kCore * kStageRow;
    const int64_t cores = ceil_div(depth, Sums::kLineDepth);
    const auto fetch_stage = [&](int slot, int64_t index) {
      uint4* stage = shared_memory() + slot * kStageLines;
      if (index * kStageCores < cores) {
        fetch<kRows>(stage, a, rows, index * kStageCores, cores);
        fetch<kColumns>(stage + kLinesOfA, b, columns, index * kStageCores, cores);
      }
      end_copy_group();
    };

    __syncthreads();
#pragma unroll
    for (int slot = 0; slot < kStages - 1; ++slot) fetch_stage(slot, slot);
    Sums sums;
    int slot = 0, spent = kStages - 1;
#pragma unroll 1
    for (int64_t index = 0; index * kStageCores < cores; ++index) {
      await_copies<kStages - 2>();
      show_copies();
      __syncthreads();
      const uint4* stage = shared_memory() + slot * kStageLines;
      sums.template start<A::kAcross, B::kAcross>(stage, stage + kLinesOfA, scale, index);
      fetch_stage(spent, index + kStages - 1);
      sums.finish();
      spent = slot;
      slot = slot + 1 == kStages ? 0 : slot + 1;
    }

    __syncthreads();
#pragma unroll
    for (int r = 0; r < kColumns / 2; ++r) {
      (*this)(warp() * 16 + r % 4 / 2 * 8 + lane() / 4, r / 4 * 8 + lane() % 4 * 2 + r % 2) =
          sums.result(r);
    }
    __syncthreads();
  }
};

using FloatTile = Tile<FloatSums>;
using GridTile = Tile<GridSums>;

}  // namespace tiles::cuda
