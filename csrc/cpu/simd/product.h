// The tile product. A block of kRows by a few vectors stays in registers while the depth passes
// by: items of `a` are broadcast, so they may lie anywhere, and items of `b` are loaded as vectors.
#pragma once

#include "cpu/simd/vector.h"

namespace tiles::cpu {
namespace {

constexpr int kRows = kRegisters / 4;

// Depth taken at a time, so that the block's part of `b` stays in the first-level cache. Each
// part is summed from zero, which also keeps float32 rounding from growing with the depth.
constexpr int64_t kDepthBytes = 640;

struct Dot {
  using T = float;
  static constexpr int kVectors = 3;
  static constexpr bool kStreams = true;  // `a` may be a caller's matrix, far larger than cache
  TILES_INLINE Floats step(Floats sum, Floats a, Floats b) { return sum + a * b; }
};

struct GridDot {
  using T = uint32_t;
  static constexpr int kVectors = kBytes == 64 ? 3 : 2;  // the others need a spare register
  static constexpr bool kStreams = false;
  TILES_INLINE Words step(Words sum, Words a, Words b) { return add_pair_products(sum, a, b); }
};

struct SquaredDistance {
  using T = double;
  static constexpr int kVectors = kRegisters == 32 ? 3 : 2;
  static constexpr bool kStreams = false;
  TILES_INLINE Doubles step(Doubles sum, Doubles a, Doubles b) { return sum + (a - b) * (a - b); }
};

template <class T>
TILES_INLINE const T* item(const Operand<T>& operand, uint64_t i) {
  return operand.data + i / kPanel * operand.panel + i % kPanel * operand.item;
}

// All rows of `Vectors` vectors of columns, from column j.
template <class Op, int Vectors, class T = typename Op::T>
__attribute__((noinline)) void multiply_columns(const Operand<T> a, const Operand<T> b,
                                                int64_t depth, const Tile<T> out, int64_t j,
                                                bool add) {
  constexpr int kWidth = kBytes / sizeof(T);
  const T* columns[Vectors];
  for (int v = 0; v < Vectors; ++v) columns[v] = item(b, j + v * kWidth);

  for (int64_t i = 0; i < out.rows; i += kRows) {
    const int rows = int(lesser<int64_t>(kRows, out.rows - i));
    const T* const first = item(a, i);
    const T* items[kRows];
    Vector<T> sums[kRows][Vectors];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      items[r] = first + lesser(r, rows - 1) * a.item;  // rows past the edge repeat the last
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) sums[r][v] = Vector<T>{};
    }
    // A narrow product uses each item too few times to hide the wait for the next block's.
    const T* const ahead = first + 2 * kRows * a.item;
    const int64_t pace = a.step == 1 ? kRows : 1;
    int64_t in_a = 0, in_b = 0;
    const int64_t end = depth * b.step;
    do {
      Vector<T> right[Vectors];
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) right[v] = load(columns[v] + in_b);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const Vector<T> left = broadcast(items[r][in_a]);
#pragma GCC unroll 3
        for (int v = 0; v < Vectors; ++v) sums[r][v] = Op::step(sums[r][v], left, right[v]);
      }
      if constexpr (Op::kStreams && Vectors == 2) __builtin_prefetch(ahead + in_a * pace);
      in_a += a.step;
    } while ((in_b += b.step) != end);

    T* to = out.data + i * out.stride + j;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r, to += out.stride) {
      if (r >= rows) break;
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) {
        store(to + v * kWidth, add ? load(to + v * kWidth) + sums[r][v] : sums[r][v]);
      }
    }
  }
}

template <class Op, class T = typename Op::T>
void product(Operand<T> a, Operand<T> b, int64_t depth, Tile<T> out, bool add) {
  constexpr int kWidth = kBytes / sizeof(T);
  const int64_t part = ceil_div(depth, ceil_div(depth * sizeof(T), kDepthBytes));
  const int64_t columns = round_up(out.columns, kPanel);
  for (; depth > 0; depth -= part, add = true) {
    const int64_t now = lesser(part, depth);
    for (int64_t j = 0; j < columns;) {
      // Four vectors go as two and two: a lone one would wait on its broadcasts.
      const int64_t left = (columns - j) / kWidth;
      const int64_t vectors = left == 4 ? 2 : lesser<int64_t>(left, Op::kVectors);
      if (vectors == 1) {
        multiply_columns<Op, 1>(a, b, now, out, j, add);
      } else if (vectors == 2) {
        multiply_columns<Op, 2>(a, b, now, out, j, add);
      } else {
        multiply_columns<Op, Op::kVectors>(a, b, now, out, j, add);
      }
      j += vectors * kWidth;
    }
    a.data += now * a.step;
    b.data += now * b.step;
  }
}

void pack_panel(Tile<const float> rows, float* panel) {
  using Four = Vector<float, 4>;
  const auto low = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
  int64_t k = 0;
  for (; k + 4 <= rows.columns; k += 4) {
    for (int i = 0; i < kPanel; i += 4) {
      Four in[4];
      for (int r = 0; r < 4; ++r) {
        in[r] = i + r < rows.rows ? load_as<Four>(rows.data + (i + r) * rows.stride + k) : Four{};
      }
      const Four a = low(in[0], in[2]), b = low(in[1], in[3]);
      const Four c = high(in[0], in[2]), d = high(in[1], in[3]);
      store(panel + k * kPanel + i, low(a, b));
      store(panel + (k + 1) * kPanel + i, high(a, b));
      store(panel + (k + 2) * kPanel + i, low(c, d));
      store(panel + (k + 3) * kPanel + i, high(c, d));
    }
  }
  for (; k < rows.columns; ++k) {
    for (int i = 0; i < kPanel; ++i) {
      panel[k * kPanel + i] = i < rows.rows ? rows.data[i * rows.stride + k] : 0;
    }
  }
}

}  // namespace
}  // namespace tiles::cpu
