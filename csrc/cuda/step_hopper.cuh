// A step of a product by `wgmma`, which reads shared memory itself while the warps go on.
// See the PTX ISA, "Asynchronous Warpgroup Level Matrix Multiply-Accumulate".
#pragma once

#include "cuda/stage.cuh"

namespace tiles::cuda {

// Makes this thread's finished copies visible to the tensor cores, ahead of a barrier.
__device__ __forceinline__ void show_copies() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ __forceinline__ void begin_steps() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void end_steps() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// The empty statements keep the compiler from reading a sum before the wait.
template <class Sum, int Count>
__device__ __forceinline__ void await_steps(Sum (&c)[Count]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (int r = 0; r < Count; ++r) {
    if constexpr (std::is_same_v<Sum, float>) {
      asm volatile("" : "+f"(c[r]));
    } else {
      asm volatile("" : "+r"(c[r]));
    }
  }
}

// In lines: the address, the stride of cores along the depth, and that along the items.
__device__ __forceinline__ uint64_t descriptor(const uint4* lines) {
  return uint64_t(kStageRow) << 32 | kPair << 16 | (shared_address(lines) >> 4 & 0x3fff);
}

#define TILES_4(kind, r) kind(c[r]), kind(c[r + 1]), kind(c[r + 2]), kind(c[r + 3])
#define TILES_16(kind, r) \
  TILES_4(kind, r), TILES_4(kind, r + 4), TILES_4(kind, r + 8), TILES_4(kind, r + 12)
#define TILES_FIRST_32                                     \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
  "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"

// c += a b', or c = a b' if `fresh`.
template <bool AcrossA, bool AcrossB>
__device__ __forceinline__ void add_step(float (&c)[64], Step<Kind::kHalf, AcrossA> a,
                                         Step<Kind::kHalf, AcrossB> b, bool fresh = false) {
  asm volatile(
      "{ .reg .pred keep; setp.eq.u32 keep, %66, 0;"
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" TILES_FIRST_32
      ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
      ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
      "}, %64, %65, keep, 1, 1, %67, %68; }"
      : TILES_16("+f", 0), TILES_16("+f", 16), TILES_16("+f", 32), TILES_16("+f", 48)
      : "l"(descriptor(a.lines)), "l"(descriptor(b.lines)), "r"(int(fresh)), "n"(int(AcrossA)),
        "n"(int(AcrossB)));
}

template <Kind A, Kind B>
__device__ __forceinline__ void add_step(uint32_t (&c)[32], Step<A> a, Step<B> b) {
#define TILES_WGMMA(types)                                                         \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k32." types " {" TILES_FIRST_32 \
               "}, %32, %33, 1;"                                                   \
               : TILES_16("+r", 0), TILES_16("+r", 16)                             \
               : "l"(descriptor(a.lines)), "l"(descriptor(b.lines)))
  TILES_FOR_BYTES(TILES_WGMMA)
#undef TILES_WGMMA
}

#undef TILES_FIRST_32
#undef TILES_16
#undef TILES_4

}  // namespace tiles::cuda
