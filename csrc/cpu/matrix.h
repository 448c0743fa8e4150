#pragma once

#include <cstdint>

namespace tiles::cpu {

// A caller's array, read where it lies: any strides, and any real numeric type up to 64 bits.
struct Matrix {
  const char* data;
  int64_t rows, width;
  int64_t row_bytes, column_bytes;
  char kind;  // as in numpy: 'f', 'i', 'u' or 'b'
  int item_bytes;

  // `count` values of a row from column `first`, times `scale`, which is a power of two.
  void read(int64_t row, int64_t first, int64_t count, double scale, double* out) const;
};

}  // namespace tiles::cpu
