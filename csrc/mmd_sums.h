// Sums of the Gaussian kernel between two sets of points, from which every table value, interval,
// witness and permutation follows.
//
// Kernel values are rounded to whole multiples of 1 / kOne and added as integers. Sums are then
// exact, so they do not depend on the order of tiles, the number of threads or the device.
#pragma once

#include "formulas.h"

namespace tiles {

constexpr float kOne = 1 << 24;

// Points rounded to a 16-bit grid (cpu/points.h), two coordinates a word, in panels of kPanel rows.
// Every array is padded to whole panels.
struct Grid {
  const uint32_t* words;  // (panels, depth, kPanel)
  const uint32_t* norms;  // squared
  const uint32_t* masks;  // all ones for a row that is on the grid, else zero
  int64_t rows, depth;
};

// One set's side of a block: its first `rows` points.
struct Side {
  int64_t rows;
  uint64_t* sums;       // (bandwidths, rows), added to
  const int32_t* bins;  // each row's bin, or null
  int64_t bin_count;
};

struct MmdSums {
  Side x, y;
  bool symmetric;      // x is y: only the upper triangle is computed. The diagonal is included.
  const float* rates;  // the kernel is 2^(-rate * half the squared distance in grid steps)
  int bandwidths;
  uint64_t* bin_sums;  // (x bins, y bins) over all bandwidths, added to; or null
};

// Half the squared distance. The intermediate values wrap, and the result fits.
template <class Bits>
TILES_INLINE Bits half_grid_distance(Bits x_norm, Bits y_norm, Bits dot) {
  return (x_norm + y_norm - dot - dot) >> 1;
}

// The kernel times kOne, ready to be truncated. The half that rounds it is left out where every
// float is a whole number already, since adding it there would round to even and bias the sum.
template <class Bits, class F>
TILES_INLINE F scaled_kernel(F half_distance, float rate) {
  const F value = power_of_two<Bits>(half_distance * -rate) * kOne;
  return value < kOne / 2 ? value + 0.5f : value;
}

}  // namespace tiles
