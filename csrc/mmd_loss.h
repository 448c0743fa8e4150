// Squared MMD as a training loss, with its gradient made in the same pass.
//
// The pooled rows are centred and divided by the least bandwidth: z = (row - centre) * unit. With
// e = |z_i - z_j|^2 / 2, the loss is sum_ij s_ij k(e_ij), and its gradient at row i is
// unit * sum_j w_ij (z_j - z_i), where w = -2 s k'(e).
#pragma once

#include "formulas.h"

namespace tiles {

// Up to this many bandwidths can go by value, which spares a GPU the copy of an array.
constexpr int kMostConstants = 16;

struct MmdLoss {
  const float* x;           // (batch, n, width)
  const float* y;           // (batch, m, width)
  const float* bandwidths;  // (batch, kernels), or null for `constants`
  float* loss;              // (batch,)
  float* gradient;          // (batch, n + m, width), or null
  int64_t batch, n, m, width;
  int kernels;
  bool biased;
  float constants[kMostConstants];
};

TILES_INLINE const float* pooled_row(const MmdLoss& p, int64_t item, int64_t i) {
  return i < p.n ? p.x + (item * p.n + i) * p.width : p.y + (item * p.m + i - p.n) * p.width;
}

TILES_INLINE float bandwidth(const MmdLoss& p, int64_t item, int s) {
  return p.bandwidths ? p.bandwidths[item * p.kernels + s] : p.constants[s];
}

TILES_INLINE float least_bandwidth(const MmdLoss& p, int64_t item) {
  float least = bandwidth(p, item, 0);
  for (int s = 1; s < p.kernels; ++s) least = lesser(least, bandwidth(p, item, s));
  return least;
}

// (least bandwidth / bandwidth s)^2
TILES_INLINE float bandwidth_ratio(const MmdLoss& p, int64_t item, int s, float least) {
  const float ratio = least / bandwidth(p, item, s);
  return ratio * ratio;
}

// s_ij off the diagonal.
TILES_INLINE double pair_weight(const MmdLoss& p, bool i_in_x, bool j_in_x) {
  if (i_in_x != j_in_x) return -1 / (double(p.n) * p.m);
  const double size = i_in_x ? p.n : p.m;
  return 1 / (size * (p.biased ? size : size - 1));
}

TILES_INLINE double diagonal_loss(const MmdLoss& p) { return p.biased ? 1. / p.n + 1. / p.m : 0; }

// Beyond this half squared norm, the product no longer resolves a row's close neighbours.
constexpr float kFarHalfNorm = 64;

// e_ij from the product, or from differences where the product has cancelled.
TILES_INLINE float half_distance(const MmdLoss& p, int64_t item, int64_t i, int64_t j, float unit,
                                 float half_norms, float dot) {
  const float e = half_norms - dot;
  if (half_norms <= 2 * kFarHalfNorm || e > half_norms / kFarHalfNorm) return e;
  const float *a = pooled_row(p, item, i), *b = pooled_row(p, item, j);
  float sum = 0;
  for (int64_t k = 0; k < p.width; ++k) {
    const float difference = (a[k] - b[k]) * unit;
    sum += difference * difference;
  }
  return sum / 2;
}

// Adds one bandwidth's k(e) and -k'(e).
template <class Bits, class F>
TILES_INLINE void add_gaussian(F e, float ratio, F& value, F& slope) {
  const F k = power_of_two<Bits>(greater(e, F{}) * (ratio * float(-kLog2E)));
  value += k;
  slope += k * ratio;
}

}  // namespace tiles
