// What NCE does before and after the products. The contracts are in cpu/kernels.h.
#pragma once

#include "cpu/simd/vector.h"

namespace tiles::cpu {
namespace {

double squared_norm(const float* row, int64_t width) {
  Doubles low{}, high{};
  int64_t k = 0;
  for (; k + kLanes <= width; k += kLanes) {
    const Doubles a = widen(row + k), b = widen(row + k + kLanes / 2);
    low += a * a;
    high += b * b;
  }
  double sum = total<double>(low + high);
  for (; k < width; ++k) sum += double(row[k]) * row[k];
  return sum;
}

void logits(Tile<float> tile, const float* scales, float scale, float* peaks, float* sums) {
  for (int64_t j = 0; j < round_up(tile.columns, kPanel); j += kLanes) {
    Floats peak = broadcast(-__builtin_inff()), sum{};
    for (int64_t i = 0; i < tile.rows; ++i) {
      float* at = tile.data + i * tile.stride + j;
      const Floats z = load(at) * scales[i] * scale;
      store(at, z);
      peak = greater(peak, z);
    }
    if (!sums) continue;
    for (int64_t i = 0; i < tile.rows; ++i) {
      sum += power_of_two<Words>(load(tile.data + i * tile.stride + j) - peak);
    }
    store(peaks + j, peak);
    store(sums + j, sum);
  }
}

void softmax(Tile<float> tile, const float* scales, const float* peaks, const float* factors) {
  for (int64_t i = 0; i < tile.rows; ++i) {
    float* row = tile.data + i * tile.stride;
    const float scale = scales[i];
    for (int64_t j = 0; j < round_up(tile.columns, kPanel); j += kLanes) {
      const Floats power = power_of_two<Words>(load(row + j) - load(peaks + j));
      store(row + j, power * load(factors + j) * scale);
    }
  }
}

void project(const float* gradient, const float* row, float inverse_norm, int64_t width, float* out,
             bool add) {
  const int64_t whole = width / kLanes * kLanes;
  Floats partial{};
  for (int64_t k = 0; k < whole; k += kLanes) partial += load(gradient + k) * load(row + k);
  float along = total<float>(partial);
  for (int64_t k = whole; k < width; ++k) along += gradient[k] * row[k];
  along *= inverse_norm;
  for (int64_t k = 0; k < whole; k += kLanes) {
    const Floats value = load(gradient + k) - load(row + k) * inverse_norm * along;
    store(out + k, add ? load(out + k) + value : value);
  }
  for (int64_t k = whole; k < width; ++k) {
    const float value = gradient[k] - row[k] * inverse_norm * along;
    out[k] = add ? out[k] + value : value;
  }
}

}  // namespace
}  // namespace tiles::cpu
