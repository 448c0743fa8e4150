#include <memory>
#include <vector>

#include "cuda/operations.h"
#include "cuda/product.cuh"

namespace tiles::cuda {
namespace {

// Multiply-adds in one launch: little enough that Ctrl-C is answered promptly.
constexpr int64_t kWorkInLaunch = int64_t(1) << 39;

__device__ void add(uint64_t* total, uint64_t sum) {
  atomicAdd(reinterpret_cast<unsigned long long*>(total), static_cast<unsigned long long>(sum));
}

__device__ ByPanels from_row(const Grid& grid, int64_t first) {
  return {grid.words + first * grid.depth, kPanel, nullptr, kPanel * grid.depth};
}

__global__ void __launch_bounds__(kThreads)
    sum_tiles(Grid x, Grid y, MmdSums p, int64_t first, int64_t rows) {
  __shared__ SharedTile<uint32_t> tile;
  const Place at(rows, p.y.rows);
  const int64_t top = first + at.top, left = at.left;
  if (p.symmetric && left < top) return;
  multiply<GridMath>(tile, at.rows, at.columns, x.depth, from_row(x, top), from_row(y, left));

  const auto kernel = [&](int i, int j, float rate) {
    const uint32_t half = half_grid_distance(x.norms[top + i], y.norms[left + j], tile(i, j));
    return uint32_t(scaled_kernel<uint32_t>(float(half), rate)) & x.masks[top + i] &
           y.masks[left + j];
  };
  // Two warps take a row a thread, and two a column.
  const int own = threadIdx.x % kTile;
  const bool takes_row = threadIdx.x < kTile, diagonal = p.symmetric && left == top;
  for (int s = 0; s < p.bandwidths; ++s) {
    const float rate = p.rates[s];
    uint32_t sum = 0, run = 0;
    if (takes_row && own < at.rows) {
      for (int j = 0; j < at.columns; ++j) {
        const uint32_t value = kernel(own, j, rate);
        sum += value;
        run += value;
        if (p.bin_sums && (j + 1 == at.columns || p.y.bins[left + j + 1] != p.y.bins[left + j])) {
          const int64_t a = p.x.bins[top + own], b = p.y.bins[left + j];
          add(p.bin_sums + a * p.y.bin_count + b, run);
          if (p.symmetric && !diagonal) add(p.bin_sums + b * p.y.bin_count + a, run);
          run = 0;
        }
      }
      add(p.x.sums + s * p.x.rows + top + own, sum);
    } else if (!takes_row && !diagonal && own < at.columns) {
      for (int i = 0; i < at.rows; ++i) sum += kernel(i, own, rate);
      add(p.y.sums + s * p.y.rows + left + own, sum);
    }
  }
}

// Device copies of host arrays, freed together.
class Copies {
 public:
  struct NoMemory {};

  template <class T>
  T* of(T* host, int64_t count) {
    if (!host) return nullptr;
    void* device = nullptr;
    if (cudaMalloc(&device, count * sizeof(T)) != cudaSuccess) {
      cudaGetLastError();
      throw NoMemory{};
    }
    held_.emplace_back(device, cudaFree);
    check(cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyHostToDevice));
    return static_cast<T*>(device);
  }

  Grid of(const Grid& grid, const Side& side) {
    return {of(grid.words, round_up(side.rows, kPanel) * grid.depth), of(grid.norms, side.rows),
            of(grid.masks, side.rows), grid.depth};
  }

  Side of(const Side& side, int bandwidths) {
    return {side.rows, of(side.sums, bandwidths * side.rows), of(side.bins, side.rows),
            side.bin_count};
  }

 private:
  std::vector<std::shared_ptr<void>> held_;
};

void download(uint64_t* host, const uint64_t* device, int64_t count) {
  if (host) check(cudaMemcpy(host, device, count * sizeof *host, cudaMemcpyDeviceToHost));
}

}  // namespace

bool mmd_sums(const Grid& x, const Grid& y, const MmdSums& p,
              const std::function<void()>& poll) try {
  Copies copies;
  const Grid x_copy = copies.of(x, p.x), y_copy = p.symmetric ? x_copy : copies.of(y, p.y);
  const int64_t bins = p.x.bin_count * p.y.bin_count;
  MmdSums copy = p;
  copy.x = copies.of(p.x, p.bandwidths);
  copy.y = p.symmetric ? copy.x : copies.of(p.y, p.bandwidths);
  copy.rates = copies.of(p.rates, p.bandwidths);
  copy.bin_sums = copies.of(p.bin_sums, bins);

  const int64_t row_work = p.y.rows * (2 * x.depth + 64 * p.bandwidths);
  const int64_t strip = round_up(ceil_div(kWorkInLaunch, row_work), kTile);
  for (int64_t first = 0; first < p.x.rows; first += strip) {
    const int64_t rows = lesser(strip, p.x.rows - first);
    launch(sum_tiles, tiles_over(rows, p.y.rows), 0, x_copy, y_copy, copy, first, rows);
    check(cudaStreamSynchronize(nullptr));
    poll();
  }
  download(p.x.sums, copy.x.sums, p.bandwidths * p.x.rows);
  download(p.y.sums, copy.y.sums, p.bandwidths * p.y.rows);
  download(p.bin_sums, copy.bin_sums, bins);
  return true;
} catch (const Copies::NoMemory&) {
  return false;
}

}  // namespace tiles::cuda
