// The vector types of the instruction set that this translation unit is compiled for.
// Nothing under simd/ may use a standard-library template: the linker could keep this copy of it.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "cpu/kernels.h"

namespace tiles::cpu {
namespace {

#if defined(__AVX512F__)
constexpr int kBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kBytes = 16, kRegisters = 32;
#else
constexpr int kBytes = 16, kRegisters = 16;
#endif
constexpr int kLanes = kBytes / 4;

template <class T, int Lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));
};
template <class T, int Lanes = kBytes / sizeof(T)>
using Vector = typename VectorOf<T, Lanes>::Type;

using Floats = Vector<float>;
using Doubles = Vector<double>;
using Words = Vector<uint32_t>;
using Ints = Vector<int32_t>;

template <class V, class T>
TILES_INLINE V load_as(const T* from) {
  V vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class T>
TILES_INLINE Vector<T> load(const T* from) {
  return load_as<Vector<T>>(from);
}

template <class T, class V>
TILES_INLINE void store(T* to, V vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// Subtracting zero, unlike adding it, changes no float, so it compiles to a bare broadcast.
template <class T>
TILES_INLINE Vector<T> broadcast(T value) {
  return value - Vector<T>{};
}

template <class T, int Lanes = kBytes / sizeof(T)>
TILES_INLINE T total(Vector<T, Lanes> vector) {
  if constexpr (Lanes == 2) {
    return vector[0] + vector[1];
  } else {
    using Half = Vector<T, Lanes / 2>;
    const char* bytes = reinterpret_cast<const char*>(&vector);
    return total<T, Lanes / 2>(load_as<Half>(bytes) + load_as<Half>(bytes + sizeof(Half)));
  }
}

// Half a vector of floats, as doubles.
TILES_INLINE Doubles widen(const float* from) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(from));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
  return Doubles{from[0], from[1]};
#endif
}

// Adds to each lane the products of its two int16 halves.
TILES_INLINE Words add_pair_products(Words sum, Words a, Words b) {
#if defined(__AVX512VNNI__)
  // As an intrinsic, GCC 12 copies the accumulator in and out around every instruction.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#elif defined(__AVX512F__)
  return sum + Words(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return sum + Words(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
  return sum + Words(Ints(a << 16) >> 16) * Words(Ints(b << 16) >> 16) +
         Words(Ints(a) >> 16) * Words(Ints(b) >> 16);
#endif
}

}  // namespace
}  // namespace tiles::cpu
