// Matrices as tensor cores read them.
//
// Each number is split into a high and a low part: two halves that together hold 22 bits of a
// float, or the two bytes of an int16. A line is 16 bytes of one row's high or low parts, and a
// core is the lines of eight rows. A high core and its low core lie together, and these pairs are
// in row-major order. Halves can be multiplied along the rows of a core or across them, so one copy
// serves a product and its gradient. Rows and lines are filled up with zeros.
#pragma once

#include "cuda/runtime.cuh"

namespace tiles::cuda {

constexpr int kCore = 8, kPair = 2 * kCore;  // in lines

// Values are scaled to about this, high in the range of a half, so that low parts do not underflow.
constexpr float kHalfScale = 1 << 14;

// Planes from a tile's corner on. The depth of the product runs along the lines, or across them.
template <bool Across>
struct Operand {
  static constexpr bool kAcross = Across;
  const uint4* corner;
  int64_t stride;  // lines from one row of cores to the next

  __device__ int64_t item_step() const { return Across ? kPair : stride; }
  __device__ int64_t depth_step() const { return Across ? stride : kPair; }
};

struct Planes {
  uint4* lines;
  int64_t length;  // of a row, in lines

  Planes() = default;
  Planes(Arena& arena, int64_t rows, int64_t length)
      : lines(arena.take<uint4>(2 * round_up(rows, kCore) * length)), length(length) {}

  // A line of high parts. Its low parts are kCore lines on.
  __device__ uint4* high(int64_t row, int64_t line) const {
    return lines + (row / kCore * length + line) * kPair + row % kCore;
  }

  __device__ void store(int64_t row, int64_t line, const uint32_t (&highs)[4],
                        const uint32_t (&lows)[4]) const {
    high(row, line)[0] = {highs[0], highs[1], highs[2], highs[3]};
    high(row, line)[kCore] = {lows[0], lows[1], lows[2], lows[3]};
  }

  // Both must be multiples of kCore.
  template <bool Across>
  __device__ Operand<Across> from(int64_t row, int64_t column = 0) const {
    return {high(row, column / kCore), length * kPair};
  }
};

__device__ __forceinline__ void split(float2 pair, uint32_t& high, uint32_t& low) {
  const float2 rounded = from_halves(high = to_halves(pair));
  low = to_halves({pair.x - rounded.x, pair.y - rounded.y});
}

// Powers of two: `up` takes the largest of some values to between 1 and 2 times kHalfScale.
struct Scaling {
  float up, down;

  __device__ explicit Scaling(float largest) {
    const uint32_t exponent = greater(bits_as<uint32_t>(largest) >> 23, 15u) - 14;
    up = bits_as<float>((254 - exponent) << 23);
    down = bits_as<float>(exponent << 23);
  }
};

// A kernel that packs gives each block the rows of one core, and each row half a warp.
constexpr int kRowLanes = kThreads / kCore;

__device__ __forceinline__ int row_in_core() { return threadIdx.x / kRowLanes; }
__device__ __forceinline__ int row_lane() { return threadIdx.x % kRowLanes; }

// Writes value(k) for each k below `width`, and zeros after it.
template <class Value>
__device__ __forceinline__ void pack_row(const Planes& planes, int64_t row, int64_t width,
                                         Value value) {
#pragma unroll 4
  for (int64_t k = 2 * row_lane(); k < planes.length * kCore; k += 2 * kRowLanes) {
    uint32_t* high = reinterpret_cast<uint32_t*>(planes.high(row, k / kCore)) + k % kCore / 2;
    split({k < width ? value(k) : 0, k + 1 < width ? value(k + 1) : 0}, *high, high[4 * kCore]);
  }
}

}  // namespace tiles::cuda
