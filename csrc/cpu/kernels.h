// The inner loops, compiled once for each instruction set (simd/) and chosen at run time.
// Tile rows are padded to a multiple of kPanel columns, and the loops read and write that padding.
#pragma once

#include "formulas.h"

namespace tiles::cpu {

// One factor of a product: element k of item i is at
// data[i / kPanel * panel + i % kPanel * item + k * step].
template <class T>
struct Operand {
  const T* data;
  int64_t panel, item, step;
};

// Items are the rows of a row-major matrix.
template <class T>
static Operand<T> by_rows(const T* data, int64_t stride) {
  return {data, kPanel * stride, stride, 1};
}

// Items are its columns.
template <class T>
static Operand<T> by_columns(const T* data, int64_t stride) {
  return {data, kPanel, 1, stride};
}

// Items are packed as (panels, depth, kPanel).
template <class T>
static Operand<T> by_panels(const T* data, int64_t depth) {
  return {data, kPanel * depth, 1, kPanel};
}

// Where item i starts in that packing.
static inline int64_t panel_offset(int64_t i, int64_t depth) {
  return i / kPanel * kPanel * depth + i % kPanel;
}

// The size, in whole panels, that cuts `count` items into nearly equal parts of at most `most`.
static inline int64_t even_part(int64_t count, int64_t most) {
  return round_up(ceil_div(count, ceil_div(count, most)), kPanel);
}

template <class T>
struct Tile {
  T* data;
  int64_t rows, columns, stride;
};

// out[i][j] (+)= sum over k of a[i][k] (op) b[j][k]. `b` has adjacent items, padded to a panel.
template <class T>
using Product = void (*)(Operand<T> a, Operand<T> b, int64_t depth, Tile<T> out, bool add);

// A tile of grid products or of half squared distances, to be turned into kernel sums.
struct SumsTile {
  Tile<uint32_t> values;  // receives the kernel values, unless its data is null
  const uint32_t* dots;   // same stride as `values`; null when `halves` is given
  const float* halves;
  const uint32_t *row_norms, *column_norms, *row_masks, *column_masks;
  uint32_t *row_sums, *column_sums;
};

struct Kernels {
  const char* name;

  Product<float> dot;
  Product<uint32_t> grid_dot;  // of pairs of int16, wrapping
  Product<double> squared_distance;
  // Packs up to kPanel rows as one panel, with zeros for the missing ones.
  void (*pack_panel)(Tile<const float> rows, float* panel);

  // Rounds (row - centre) * scale up or down at random, keeping its expected value, and returns
  // the squared norm before rounding. `width` is a multiple of kPanel.
  double (*round_to_grid)(const double* row, const double* centre, double scale, uint32_t row_key,
                          const uint32_t* column_keys, int64_t width, int16_t* out);
  void (*kernel_sums)(const SumsTile& tile, float rate);
  // Replaces a row of e by weight * -k'(e), and returns the sum of weight * k(e) (mmd_loss.h).
  double (*gaussian_row)(float* row, const float* weights, int64_t columns, const float* ratios,
                         int kernels);

  double (*squared_norm)(const float* row, int64_t width);
  // Multiplies row i by scale * scales[i]. Unless `sums` is null, also gives each column's maximum
  // and its sum of 2^(z - maximum).
  void (*logits)(Tile<float> tile, const float* scales, float scale, float* peaks, float* sums);
  // z[i][j] becomes 2^(z[i][j] - peaks[j]) * factors[j] * scales[i].
  void (*softmax)(Tile<float> tile, const float* scales, const float* peaks, const float* factors);
  // out (+)= gradient less its component along the unit vector row * inverse_norm.
  void (*project)(const float* gradient, const float* row, float inverse_norm, int64_t width,
                  float* out, bool add);
};

// The fastest set that this processor runs, unless another has been chosen.
const Kernels& kernels();

// The sets that this processor runs, fastest first, ending in null.
const Kernels* const* supported_kernels();

void choose_kernels(const Kernels& chosen);

}  // namespace tiles::cpu
