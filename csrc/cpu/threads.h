#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace tiles::cpu {

struct Workers {
  int threads = 1;
  // Run on the OpenMP team that the host program has loaded, if there is one. Its idle threads
  // spin between operations, so threads of our own would have to fight them for the cores.
  bool borrow_openmp = false;
  // Called now and then on the calling thread; it throws to stop the work.
  std::function<void()> poll = nullptr;
};

// Runs task(index, slot) for each index below `count`. A slot, below `workers.threads`, is used by
// one thread at a time. `work` is the rough total in multiply-adds: small jobs stay on the caller.
// No thread of ours outlives the call, so a fork between calls is safe.
void parallel_for(const Workers& workers, int64_t count, double work,
                  const std::function<void(int64_t, int)>& task);

// True in a child process, where the parent's OpenMP team and CUDA context are unusable.
bool forked();

// Uninitialised storage that starts on a cache line.
template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t size = 0) : storage_(new char[size * sizeof(T) + kLine]) {}
  T* get() const {
    return reinterpret_cast<T*>((reinterpret_cast<uintptr_t>(storage_.get()) + kLine) & -kLine);
  }
  T& operator[](int64_t i) const { return get()[i]; }

 private:
  static constexpr uintptr_t kLine = 64;
  std::unique_ptr<char[]> storage_;
};

}  // namespace tiles::cpu
