// Stands in for csrc/cuda/hardware.cuh, so that the kernels compile and run on the host.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <utility>
#include <vector>

#include "fibers.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static  // blocks run one after another

using cudaError_t = int;
using cudaStream_t = void*;
enum { cudaSuccess, cudaMemcpyDefault };

struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
struct float2 {
  float x, y;
};

inline const char* cudaGetErrorString(cudaError_t) { return "error"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline int allocations_left = 100;
inline cudaError_t cudaMalloc(void** to, size_t bytes) {
  if (!allocations_left) return !cudaSuccess;
  return --allocations_left, *to = std::malloc(bytes), cudaSuccess;
}
inline cudaError_t cudaFree(void* memory) {
  return ++allocations_left, std::free(memory), cudaSuccess;
}
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, int) {
  return std::memcpy(to, from, bytes), cudaSuccess;
}

inline void __syncthreads() { fibers::wait_for_block(); }
template <class T>
void atomicAdd(T* total, T value) {
  *total += value;
}
inline float __ldg(const float* from) { return *from; }
inline float __fmul_rn(float a, float b) { return a * b; }

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t choice) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    result |= uint32_t(uint8_t((uint64_t(high) << 32 | low) >> 8 * (choice >> 4 * i & 7))) << 8 * i;
  }
  return result;
}

// Every lane's `value`. Two buffers take turns, since a lane may run on to its next exchange.
template <class T>
const T* exchange_in_warp(const T& value) {
  static T values[2][fibers::kWarp];
  T* shared = values[fibers::warp_meetings() % 2];
  shared[threadIdx.x % fibers::kWarp] = value;
  fibers::wait_for_warp();
  return shared;
}

template <class T>
T __shfl_xor_sync(unsigned, T value, int mask) {
  return exchange_in_warp(value)[threadIdx.x % fibers::kWarp ^ mask];
}

namespace tiles::cuda {

inline std::vector<uint4> dynamic_shared;
inline uint4* shared_memory() { return dynamic_shared.data(); }

constexpr uint4 kNaNs{~0u, ~0u, ~0u, ~0u};

template <class... Parameters, class... Arguments>
void enqueue(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, int shared_bytes,
             cudaStream_t, Arguments... arguments) {
  dynamic_shared = std::vector<uint4>(shared_bytes / sizeof(uint4), kNaNs);
  fibers::run(blocks, threads, [&] { kernel(arguments...); });
}

// A copy spoils its place at once, and arrives only when it is waited for.
struct Copies {
  std::vector<std::pair<uint4*, uint4>> open;
  std::deque<decltype(open)> groups;
};
inline Copies copies[fibers::kThreads];

inline void copy_later(uint4* to, const uint4* from, bool wanted) {
  *to = kNaNs;
  copies[threadIdx.x].open.emplace_back(to, wanted ? *from : uint4{});
}

inline void end_copy_group() {
  copies[threadIdx.x].groups.push_back(std::exchange(copies[threadIdx.x].open, {}));
}

template <int Pending>
void await_copies() {
  for (auto& groups = copies[threadIdx.x].groups; groups.size() > Pending; groups.pop_front()) {
    for (const auto& [to, line] : groups.front()) *to = line;
  }
}

struct Halves {
  _Float16 x, y;
};

inline uint32_t to_halves(float2 pair) {
  return __builtin_bit_cast(uint32_t, (Halves{_Float16(pair.x), _Float16(pair.y)}));
}

inline float2 from_halves(uint32_t word) {
  const Halves halves = __builtin_bit_cast(Halves, word);
  return {float(halves.x), float(halves.y)};
}

template <bool Transposed>
void load_cores(uint32_t (&to)[4], const uint4* line) {
  struct Line {
    uint16_t halves[8];
  };
  const Line* lines = exchange_in_warp(__builtin_bit_cast(Line, *line));
  const int g = threadIdx.x % fibers::kWarp / 4, t = threadIdx.x % 4;
  for (int matrix = 0; matrix < 4; ++matrix, lines += 8) {
    const auto half = [&](int k) -> uint32_t {
      return Transposed ? lines[k].halves[g] : lines[g].halves[k];
    };
    to[matrix] = half(2 * t) | half(2 * t + 1) << 16;
  }
}

enum class Kind { kHalf, kSigned, kUnsigned };

// The numbers in a word.
template <Kind Numbers>
auto numbers(uint32_t word) {
  if constexpr (Numbers == Kind::kHalf) {
    return __builtin_bit_cast(std::array<float, 2>, from_halves(word));
  } else {
    using Byte = std::conditional_t<Numbers == Kind::kSigned, int8_t, uint8_t>;
    return __builtin_bit_cast(std::array<Byte, 4>, word);
  }
}

// The fragment layout, read from the matrices' side: which lane and register hold each word.
template <Kind A, Kind B, class Sum>
void mma(Sum* c, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  struct Fragments {
    decltype(numbers<A>(0)) a[4];
    decltype(numbers<B>(0)) b[2];
  };
  const Fragments* lanes = exchange_in_warp(
      Fragments{{numbers<A>(a[0]), numbers<A>(a[1]), numbers<A>(a[2]), numbers<A>(a[3])},
                {numbers<B>(b0), numbers<B>(b1)}});
  const int lane = threadIdx.x % fibers::kWarp;
  for (int cell = 0; cell < 4; ++cell) {
    const int row = lane / 4 + cell / 2 * 8, column = lane % 4 * 2 + cell % 2;
    for (int k = 0; k < 8; ++k) {
      const auto x = lanes[row % 8 * 4 + k % 4].a[row / 8 + k / 4 * 2];
      const auto y = lanes[column * 4 + k % 4].b[k / 4];
      for (size_t i = 0; i < x.size(); ++i) c[cell] += x[i] * y[i];
    }
  }
}

}  // namespace tiles::cuda
