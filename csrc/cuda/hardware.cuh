// What only nvcc understands, on every device. Tests replace this file to run kernels on the host.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

namespace tiles::cuda {

template <class... Parameters, class... Arguments>
void enqueue(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, int shared_bytes,
             cudaStream_t stream, Arguments... arguments) {
  if (shared_bytes)
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  kernel<<<blocks, threads, shared_bytes, stream>>>(arguments...);
}

__device__ __forceinline__ uint4* shared_memory() {
  extern __shared__ __align__(128) uint4 memory[];
  return memory;
}

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}

// Starts a copy to shared memory. Unless `wanted`, it reads nothing and writes zeros.
__device__ __forceinline__ void copy_later(uint4* to, const uint4* from, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(wanted ? 16 : 0)
               : "memory");
}

__device__ __forceinline__ void end_copy_group() { asm volatile("cp.async.commit_group;"); }

// Waits for all but this thread's latest `Pending` groups.
template <int Pending>
__device__ __forceinline__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

__device__ __forceinline__ uint32_t to_halves(float2 pair) {
  const __half2 halves = __float22half2_rn(pair);
  return reinterpret_cast<const uint32_t&>(halves);
}

__device__ __forceinline__ float2 from_halves(uint32_t word) {
  return __half22float2(reinterpret_cast<const __half2&>(word));
}

// Four 8 x 8 matrices of halves: lane l names line l % 8 of matrix l / 8, and gets word l % 4 of
// line l / 4 of each, after any transposition (PTX ISA, "ldmatrix").
template <bool Transposed>
__device__ __forceinline__ void load_cores(uint32_t (&to)[4], const uint4* line) {
#define TILES_LOAD(option)                                                               \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                      \
               : "r"(shared_address(line))                                               \
               : "memory")
  if constexpr (Transposed) {
    TILES_LOAD(".trans");
  } else {
    TILES_LOAD("");
  }
#undef TILES_LOAD
}

// The kinds of number that tensor cores multiply here.
enum class Kind { kHalf, kSigned, kUnsigned };

// Expands to the one `instruction(types)` that fits the bytes of A and B.
#define TILES_FOR_BYTES(instruction)                        \
  if constexpr (A == Kind::kSigned && B == Kind::kSigned) { \
    instruction("s32.s8.s8");                               \
  } else if constexpr (A == Kind::kSigned) {                \
    instruction("s32.s8.u8");                               \
  } else if constexpr (B == Kind::kSigned) {                \
    instruction("s32.u8.s8");                               \
  } else {                                                  \
    instruction("s32.u8.u8");                               \
  }

// A warp's c += a b', for a 16-row `a` and an 8-row `b`, each 8 words deep. With g = lane / 4 and
// t = lane % 4, a lane holds (PTX ISA, "Matrix Fragments for mma.m16n8k16" and "mma.m16n8k32"):
//   a[0..3] = words (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//   b0, b1  = words (g, t), (g, t + 4)
//   c[0..3] = cells (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
// Sums of bytes wrap.
template <Kind A, Kind B, class Sum>
__device__ __forceinline__ void mma(Sum* c, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define TILES_MMA(shape, kind)                                                                    \
  asm volatile("mma.sync.aligned." shape " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : kind(c[0]), kind(c[1]), kind(c[2]), kind(c[3])                                   \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#define TILES_MMA_BYTES(types) TILES_MMA("m16n8k32.row.col." types ".s32", "+r")
  if constexpr (A == Kind::kHalf) {
    TILES_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  } else {
    TILES_FOR_BYTES(TILES_MMA_BYTES)
  }
#undef TILES_MMA_BYTES
#undef TILES_MMA
}

}  // namespace tiles::cuda
