#include "cpu/matrix.h"

#include <cmath>
#include <cstring>

#include "formulas.h"

namespace tiles::cpu {
namespace {

struct Half {
  uint16_t bits;

  explicit operator double() const {
    const uint32_t magnitude = bits & 0x7fff;
    const float value = bits_as<float>(magnitude << 13) * 0x1p112f;  // moves the exponent's bias
    const float finite = magnitude < 0x7c00 ? value : NAN;
    return bits_as<float>(bits_as<uint32_t>(finite) | uint32_t(bits & 0x8000) << 16);
  }
};

template <class T>
void convert(const char* from, int64_t step, int64_t count, double* out) {
  const auto run = [&](int64_t bytes) {
    for (int64_t k = 0; k < count; ++k) {
      T value;
      std::memcpy(&value, from + k * bytes, sizeof value);
      out[k] = double(value);
    }
  };
  step == sizeof(T) ? run(sizeof(T)) : run(step);  // a constant step lets the loop vectorise
}

template <class T1, class T2, class T4, class T8>
auto converter(int bytes) {
  return bytes == 1   ? convert<T1>
         : bytes == 2 ? convert<T2>
         : bytes == 4 ? convert<T4>
                      : convert<T8>;
}

}  // namespace

void Matrix::read(int64_t row, int64_t first, int64_t count, double scale, double* out) const {
  const auto run = kind == 'f'   ? converter<Half, Half, float, double>(item_bytes)
                   : kind == 'i' ? converter<int8_t, int16_t, int32_t, int64_t>(item_bytes)
                                 : converter<uint8_t, uint16_t, uint32_t, uint64_t>(item_bytes);
  run(data + row * row_bytes + first * column_bytes, column_bytes, count, out);
  if (scale == 1) return;
  // A value that would overflow is so far from all others that only equality with it matters.
  for (int64_t k = 0; k < count; ++k) {
    if (std::isfinite(out[k] * scale)) out[k] *= scale;
  }
}

}  // namespace tiles::cpu
