// Arithmetic that the CPU and CUDA kernels share. Functions are static so that a copy compiled
// for one instruction set is never linked into code for another.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define TILES_INLINE static __host__ __device__ __forceinline__
#else
#define TILES_INLINE static inline __attribute__((always_inline))
#endif

namespace tiles {

// Rows are packed in panels of this many, column by column, and tile widths are multiples of it.
constexpr int kPanel = 16;
constexpr double kLog2E = 1.4426950408889634;

template <class T>
TILES_INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}

// Keeps a NaN in `a`.
template <class T>
TILES_INLINE T greater(T a, T b) {
  return a < b ? b : a;
}

TILES_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
TILES_INLINE int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

template <class To, class From>
TILES_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// 2^x for x <= 0, for a float or a vector of them with `Bits` the matching unsigned type.
// Relative error under 2e-7, exactly 1 at 0, and NaN stays NaN. Results below 2^-64 become 0,
// so that the products they enter never slow down on denormals.
template <class Bits, class F>
TILES_INLINE F power_of_two(F x) {
  constexpr float kRound = 12582912.f + 127;  // adding it leaves round(x) + 127 in the low bits
  const F shifted = x + kRound;
  const F f = x - (shifted - kRound);
  const F high = (0.00132647272f * f + 0.00967151281f) * f + 0.0555073374f;
  const F fraction = ((high * f + 0.240222421f) * f + 0.693146978f) * f + 1.f;
  return x < -64.f ? F{} : fraction * bits_as<F>(bits_as<Bits>(shifted) << 23);
}

template <class T>
TILES_INLINE T median_of_three(T a, T b, T c) {
  return greater(lesser(a, b), lesser(greater(a, b), c));
}

// A centre needs only to lie among the data whatever the outliers do, so nine rows are enough.
constexpr int kCentreRows = 9;

TILES_INLINE int64_t centre_row(int which, int64_t rows) {
  return (2 * which + 1) * rows / (2 * kCentreRows);
}

// Tukey's ninther of column k.
template <class Rows>
TILES_INLINE auto centre_of(const Rows& rows, int64_t k) {
  return median_of_three(median_of_three(rows[0][k], rows[3][k], rows[6][k]),
                         median_of_three(rows[1][k], rows[4][k], rows[7][k]),
                         median_of_three(rows[2][k], rows[5][k], rows[8][k]));
}

}  // namespace tiles
