#include "cuda/operations.h"
#include "cuda/product.cuh"

namespace tiles::cuda {
namespace {

// Multiply-adds in one launch: little enough that Ctrl-C is answered promptly.
constexpr int64_t kWorkInLaunch = int64_t(1) << 40;
constexpr int kLineWords = GridSums::kLineDepth / 2;

struct alignas(8) Point {
  uint32_t norm, mask;
};

// A grid as the device holds it.
struct Points {
  Planes planes;
  uint32_t *norms, *masks;

  __device__ Point operator[](int64_t row) const { return {norms[row], masks[row]}; }
};

// A thread makes one line of each plane, from the CPU's panels.
__global__ void pack(const uint32_t* words, int64_t rows, int64_t depth, Planes planes) {
  const int64_t index = int64_t(blockIdx.x) * kThreads + threadIdx.x;
  const int64_t panel = index / kPanel / planes.length, line = index / kPanel % planes.length;
  const int64_t row = panel * kPanel + index % kPanel;
  if (row >= round_up(rows, kCore)) return;
  const auto word = [&](int64_t k) {
    return k < depth ? words[(panel * depth + k) * kPanel + index % kPanel] : 0;
  };
  uint32_t high[4], low[4];
#pragma unroll
  for (int w = 0; w < 4; ++w) {
    const int64_t k = line * kLineWords + 2 * w;
    high[w] = __byte_perm(word(k), word(k + 1), 0x7531);
    low[w] = __byte_perm(word(k), word(k + 1), 0x6420);
  }
  planes.store(row, line, high, low);
}

__device__ void add(uint64_t* total, uint64_t sum) {
  atomicAdd(reinterpret_cast<unsigned long long*>(total), static_cast<unsigned long long>(sum));
}

TILES_PRODUCT_KERNEL sum_tiles(Points x, Points y, MmdSums p, int64_t first, int64_t count) {
  const GridTile tile(blockIdx.x, count, p.y.rows);
  const int64_t top = first + tile.top, left = tile.left;
  if (p.symmetric && left < top) return;
  // Two warps take a row a thread, and two a column.
  static_assert(GridTile::kColumns == kRows && kThreads == 2 * kRows);
  const int own = threadIdx.x % kRows;
  const bool takes_row = threadIdx.x < kRows, inside = own < (takes_row ? tile.rows : tile.columns);
  __shared__ Point points[2 * kRows];
  const Point point = points[threadIdx.x] = !inside     ? Point{}
                                            : takes_row ? x[top + own]
                                                        : y[left + own];
  tile.multiply(x.planes.from<false>(top), y.planes.from<false>(left),
                x.planes.length * GridSums::kLineDepth);

  const bool diagonal = p.symmetric && left == top;
  if (!point.mask || (diagonal && !takes_row)) return;
  for (int s = 0; s < p.bandwidths; ++s) {
    const float rate = p.rates[s];
    const auto kernel = [&](int other) {
      const Point theirs = points[takes_row * kRows + other];
      const uint32_t dot = takes_row ? tile(own, other) : tile(other, own);
      const uint32_t half = half_grid_distance(point.norm, theirs.norm, dot);
      return uint32_t(scaled_kernel<uint32_t>(float(half), rate)) & theirs.mask;
    };
    uint32_t sum = 0;
    if (takes_row && p.bin_sums) {
      const int64_t a = p.x.bins[top + own];
      for (int j = 0; j < tile.columns;) {
        const int64_t b = p.y.bins[left + j];
        uint32_t run = 0;
        for (; j < tile.columns && p.y.bins[left + j] == b; ++j) run += kernel(j);
        add(p.bin_sums + a * p.y.bin_count + b, run);
        if (p.symmetric && !diagonal) add(p.bin_sums + b * p.y.bin_count + a, run);
        sum += run;
      }
    } else {
#pragma unroll 8
      for (int other = 0; other < kRows; ++other) sum += kernel(other);
    }
    add(takes_row ? p.x.sums + s * p.x.rows + top + own : p.y.sums + s * p.y.rows + left + own,
        sum);
  }
}

struct NoMemory {};

// One allocation, for all that `cut` takes from an arena. It calls `cut` twice.
template <class Cut>
std::shared_ptr<void> allocate(Cut cut) {
  Arena sizes(nullptr);
  cut(sizes);
  void* memory = nullptr;
  if (cudaMalloc(&memory, sizes.bytes()) != cudaSuccess) {
    cudaGetLastError();
    throw NoMemory{};
  }
  Arena arena(static_cast<char*>(memory));
  cut(arena);
  return {memory, cudaFree};
}

// Either way, if there is anything to copy.
template <class T>
void copy(const T* to, const T* from, int64_t count) {
  if (count) check(cudaMemcpy(const_cast<T*>(to), from, count * sizeof(T), cudaMemcpyDefault));
}

}  // namespace

struct DeviceGrid {
  Points points;
  std::shared_ptr<void> memory;

  explicit DeviceGrid(const Grid& grid) {
    const int64_t padded = round_up(grid.rows, kPanel), length = ceil_div(grid.depth, kLineWords);
    memory = allocate([&](Arena& arena) {
      points = {Planes(arena, grid.rows, length), arena.take<uint32_t>(grid.rows),
                arena.take<uint32_t>(grid.rows)};
    });
    uint32_t* words = nullptr;
    const auto held =
        allocate([&](Arena& arena) { words = arena.take<uint32_t>(padded * grid.depth); });
    copy(points.norms, grid.norms, grid.rows);
    copy(points.masks, grid.masks, grid.rows);
    copy(words, grid.words, padded * grid.depth);
    launch(pack, ceil_div(padded * length, kThreads), 0, words, grid.rows, grid.depth,
           points.planes);
    check(cudaStreamSynchronize(nullptr));
  }
};

namespace {

Points points_of(const Grid& grid, DeviceGrids& kept) {
  auto& found = kept[grid.words];
  if (!found) found = std::make_shared<DeviceGrid>(grid);
  return found->points;
}

void add_block(const Points& x, const Points& y, const MmdSums& p,
               const std::function<void()>& poll) {
  const int64_t bins = p.bin_sums ? p.x.bin_count * p.y.bin_count : 0;
  MmdSums there = p;
  const auto held = allocate([&](Arena& arena) {
    for (Side* side : {&there.x, &there.y}) {
      side->sums = arena.take<uint64_t>(p.bandwidths * side->rows);
      side->bins = arena.take<int32_t>(side->rows);
    }
    there.rates = arena.take<float>(p.bandwidths);
    there.bin_sums = bins ? arena.take<uint64_t>(bins) : nullptr;
  });
  if (p.symmetric) there.y = there.x;
  const auto copy_sums = [&](const MmdSums& to, const MmdSums& from) {
    copy(to.x.sums, from.x.sums, p.bandwidths * p.x.rows);
    copy(to.y.sums, from.y.sums, p.symmetric ? 0 : p.bandwidths * p.y.rows);
    copy(to.bin_sums, from.bin_sums, bins);
  };
  copy_sums(there, p);
  copy(there.rates, p.rates, p.bandwidths);
  copy(there.x.bins, p.x.bins, bins ? p.x.rows : 0);
  copy(there.y.bins, p.y.bins, bins ? p.y.rows : 0);

  const int64_t row_work = p.y.rows * (x.planes.length * GridSums::kLineDepth + 64 * p.bandwidths);
  const int64_t strip = round_up(ceil_div(kWorkInLaunch, row_work), kRows);
  for (int64_t first = 0; first < p.x.rows; first += strip) {
    const int64_t count = lesser(strip, p.x.rows - first);
    GridTile::launch(sum_tiles, GridTile::count(count, p.y.rows), 0, x, y, there, first, count);
    check(cudaStreamSynchronize(nullptr));
    poll();
  }
  copy_sums(p, there);
}

}  // namespace

bool mmd_sums(const Grid& x, const Grid& y, const MmdSums& p, DeviceGrids& kept,
              const std::function<void()>& poll) {
  // Grids of earlier blocks may be what fills the device.
  for (int attempt = kept.empty(); attempt < 2; ++attempt) {
    try {
      add_block(points_of(x, kept), points_of(y, kept), p, poll);
      return true;
    } catch (const NoMemory&) {
      kept.clear();
    }
  }
  return false;
}

}  // namespace tiles::cuda
