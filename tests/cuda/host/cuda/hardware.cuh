// Stands in for csrc/cuda/hardware.cuh, so that the kernels compile and run on the host.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "fibers.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static  // blocks run one after another

using cudaError_t = int;
using cudaStream_t = void*;
enum { cudaSuccess, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };

inline const char* cudaGetErrorString(cudaError_t) { return "error"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaMalloc(void** to, size_t bytes) { return !(*to = std::malloc(bytes)); }
inline cudaError_t cudaFree(void* memory) { return std::free(memory), cudaSuccess; }
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, int) {
  return std::memcpy(to, from, bytes), cudaSuccess;
}

inline void __syncthreads() { fibers::wait_for_block(); }
inline void atomicAdd(unsigned long long* total, unsigned long long value) { *total += value; }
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

template <class... Parameters, class... Arguments>
void enqueue(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, cudaStream_t,
             Arguments... arguments) {
  fibers::run(blocks, threads, [&] { kernel(arguments...); });
}

// The fragment layout, read from the matrices' side: which lane and register hold each word.
template <class Sum, class Multiply>
void mma(Sum (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2], Multiply multiply) {
  struct Fragments {
    uint32_t a[4], b[2];
  };
  const Fragments* lanes = exchange_in_warp(Fragments{{a[0], a[1], a[2], a[3]}, {b[0], b[1]}});
  const int lane = threadIdx.x % fibers::kWarp;
  for (int cell = 0; cell < 4; ++cell) {
    const int row = lane / 4 + cell / 2 * 8, column = lane % 4 * 2 + cell % 2;
    for (int k = 0; k < 8; ++k) {
      c[cell] += multiply(lanes[row % 8 * 4 + k % 4].a[row / 8 + k / 4 * 2],
                          lanes[column * 4 + k % 4].b[k / 4]);
    }
  }
}

inline void mma_tf32(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  mma(c, a, b, [](uint32_t x, uint32_t y) {
    return __builtin_bit_cast(float, x & 0xffffe000) * __builtin_bit_cast(float, y & 0xffffe000);
  });
}

template <bool SignedA, bool SignedB>
void mma_bytes(uint32_t (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  mma(c, a, b, [](uint32_t x, uint32_t y) {
    uint32_t sum = 0;
    for (int i = 0; i < 4; ++i, x >>= 8, y >>= 8) {
      sum += (SignedA ? int8_t(x) : uint8_t(x)) * (SignedB ? int8_t(y) : uint8_t(y));
    }
    return sum;
  });
}

}  // namespace tiles::cuda
