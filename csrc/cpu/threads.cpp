#include "cpu/threads.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace tiles::cpu {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollInterval = std::chrono::milliseconds(50);

// The least work that repays waking an OpenMP thread, and starting a new thread.
constexpr double kWorkPerBorrowed = 3e5, kWorkPerStarted = 8e6;

const pid_t kLoadingProcess = getpid();

// The entry point that GNU's, LLVM's and Intel's OpenMP runtimes all export.
using OpenMpParallel = void (*)(void (*)(void*), void*, unsigned, unsigned);

OpenMpParallel loaded_openmp() {
  static const auto entry = reinterpret_cast<OpenMpParallel>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));
  return forked() ? nullptr : entry;
}

struct Job {
  const Workers& workers;
  const int64_t count;
  const std::function<void(int64_t, int)>& task;
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int64_t> next{0};
  std::atomic<int> slots{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error = nullptr;

  void run() noexcept {
    const int slot = slots++;
    const bool polls = workers.poll && std::this_thread::get_id() == caller;
    auto polled = Clock::now();
    try {
      for (int64_t index; !failed && (index = next++) < count;) {
        task(index, slot);
        if (polls && Clock::now() - polled > kPollInterval) {
          workers.poll();
          polled = Clock::now();
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

}  // namespace

bool forked() { return getpid() != kLoadingProcess; }

void parallel_for(const Workers& workers, int64_t count, double work,
                  const std::function<void(int64_t, int)>& task) {
  Job job{workers, count, task};
  const OpenMpParallel openmp = workers.borrow_openmp ? loaded_openmp() : nullptr;
  const double worthwhile = work / (openmp ? kWorkPerBorrowed : kWorkPerStarted);
  const int threads = int(std::min({double(workers.threads), double(count), worthwhile}));
  if (openmp && threads > 1) {
    // Always the whole team: asking for fewer makes libgomp end the rest and start them again.
    openmp([](void* shared) { static_cast<Job*>(shared)->run(); }, &job, workers.threads, 0);
  } else {
    std::vector<std::thread> started;
    try {
      for (int i = 1; i < threads; ++i) started.emplace_back([&job] { job.run(); });
    } catch (const std::system_error&) {
      // At the process's thread limit, those already running do all the work.
    }
    job.run();
    for (std::thread& thread : started) thread.join();
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace tiles::cpu
