// What MMD does before and after the product. The contracts are in cpu/kernels.h.
#pragma once

#include "cpu/simd/vector.h"
#include "mmd_loss.h"
#include "mmd_sums.h"

namespace tiles::cpu {
namespace {

double round_to_grid(const double* row, const double* centre, double scale, uint32_t row_key,
                     const uint32_t* column_keys, int64_t width, int16_t* out) {
  constexpr int kHalf = kLanes / 2;
  // Adding this leaves a value's nearest integer in its low bits, and is harmless on any value.
  constexpr double kRound = 6755399441055744.0;
  Doubles norm{};
  for (int64_t k = 0; k < width; k += kLanes) {
    float noise[kLanes];  // uniform within half a step of zero
    const Ints random = Ints(load(column_keys + k) * row_key);
    store(noise, __builtin_convertvector(random, Floats) * (0x1p-32f - 0x1p-55f));
    for (int h = 0; h < kLanes; h += kHalf) {
      const Doubles value = (load(row + k + h) - load(centre + k + h)) * scale;
      norm += value * value;
      const auto rounded = Vector<int64_t>(value + widen(noise + h) + kRound);
      store(out + k + h, __builtin_convertvector(rounded, Vector<int16_t, kHalf>));
    }
  }
  return total<double>(norm);
}

template <bool OnGrid>
void sum_tile(const SumsTile t, float rate) {
  const int64_t columns = round_up(t.values.columns, kPanel);
  for (int64_t j = 0; j < columns; j += kLanes) store(t.column_sums + j, Words{});
  for (int64_t i = 0, at = 0; i < t.values.rows; ++i, at += t.values.stride) {
    const Words row_mask = broadcast(t.row_masks[i]);
    const Words row_norm = OnGrid ? broadcast(t.row_norms[i]) : Words{};
    Words row_sum{};
    for (int64_t j = 0; j < columns; j += kLanes) {
      Floats half;
      if constexpr (OnGrid) {
        const Words exact =
            half_grid_distance(row_norm, load(t.column_norms + j), load(t.dots + at + j));
        half = __builtin_convertvector(Ints(exact), Floats);
      } else {
        half = load(t.halves + at + j);
      }
      const Words value = Words(__builtin_convertvector(scaled_kernel<Words>(half, rate), Ints)) &
                          row_mask & load(t.column_masks + j);
      row_sum += value;
      store(t.column_sums + j, load(t.column_sums + j) + value);
      if (t.values.data) store(t.values.data + at + j, value);
    }
    t.row_sums[i] = total<uint32_t>(row_sum);
  }
}

void kernel_sums(const SumsTile& tile, float rate) {
  tile.dots ? sum_tile<true>(tile, rate) : sum_tile<false>(tile, rate);
}

double gaussian_row(float* row, const float* weights, int64_t columns, const float* ratios,
                    int kernels) {
  Doubles loss{};
  for (int64_t j = 0; j < round_up(columns, kPanel); j += kLanes) {
    const Floats e = load(row + j);
    Floats value{}, slope{};
    for (int s = 0; s < kernels; ++s) add_gaussian<Words>(e, ratios[s], value, slope);
    store(row + j, slope * load(weights + j));
    float terms[kLanes];
    store(terms, value * load(weights + j));
    loss += widen(terms) + widen(terms + kLanes / 2);
  }
  return total<double>(loss);
}

}  // namespace
}  // namespace tiles::cpu
