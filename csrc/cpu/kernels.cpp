#include "cpu/kernels.h"

#include <atomic>
#include <vector>

namespace tiles::cpu {

extern const Kernels portable, avx2, avx512bw, avx512;

namespace {
std::atomic<const Kernels*> chosen_kernels{nullptr};
}

const Kernels* const* supported_kernels() {
  static const std::vector<const Kernels*> supported = [] {
    std::vector<const Kernels*> found;
#ifdef TILES_X86
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      if (__builtin_cpu_supports("avx512vnni")) found.push_back(&avx512);
      found.push_back(&avx512bw);
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) found.push_back(&avx2);
#endif
    found.insert(found.end(), {&portable, nullptr});
    return found;
  }();
  return supported.data();
}

const Kernels& kernels() {
  const Kernels* chosen = chosen_kernels;
  return chosen ? *chosen : *supported_kernels()[0];
}

void choose_kernels(const Kernels& chosen) { chosen_kernels = &chosen; }

}  // namespace tiles::cpu
