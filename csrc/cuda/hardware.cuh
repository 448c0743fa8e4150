// Everything that only nvcc understands. Tests replace this file to run the kernels on the host.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace tiles::cuda {

template <class... Parameters, class... Arguments>
void enqueue(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, cudaStream_t stream,
             Arguments... arguments) {
  kernel<<<blocks, threads, 0, stream>>>(arguments...);
}

// A warp's c += a b', for a 16-row `a` and an 8-row `b`, each 8 words deep. With g = lane / 4 and
// t = lane % 4, a lane holds (PTX ISA, "Matrix Fragments for mma.m16n8k8" and "mma.m16n8k32"):
//   a[0..3] = words (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//   b[0..1] = words (g, t), (g, t + 4)
//   c[0..3] = cells (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
#define TILES_MMA(instruction, kind)                                                \
  asm volatile(instruction " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : kind(c[0]), kind(c[1]), kind(c[2]), kind(c[3])                     \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// A word is one TF32 number.
__device__ __forceinline__ void mma_tf32(float (&c)[4], const uint32_t (&a)[4],
                                         const uint32_t (&b)[2]) {
  TILES_MMA("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
}

// A word is four bytes. Sums wrap.
template <bool SignedA, bool SignedB>
__device__ __forceinline__ void mma_bytes(uint32_t (&c)[4], const uint32_t (&a)[4],
                                          const uint32_t (&b)[2]) {
  if constexpr (SignedA && SignedB) {
    TILES_MMA("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", "+r");
  } else if constexpr (SignedA) {
    TILES_MMA("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32", "+r");
  } else if constexpr (SignedB) {
    TILES_MMA("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32", "+r");
  } else {
    TILES_MMA("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32", "+r");
  }
}

#undef TILES_MMA

}  // namespace tiles::cuda
