// Threads that share out numbered tasks with their caller, and sleep in between.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

class Pool {
 public:
  using Task = std::function<void(int thread, int64_t index)>;

  // The caller is thread 0. If the system has too few threads to give, there are fewer.
  explicit Pool(int threads) {
    try {
      for (int thread = 1; thread < threads; ++thread) {
        helpers_.emplace_back([this, thread] { serve(thread); });
      }
    } catch (const std::system_error&) {
    }
  }

  ~Pool() {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    wake_.notify_all();
    for (std::thread& helper : helpers_) helper.join();
  }

  // Returns when all tasks are done. It never waits for a helper that has not woken yet.
  void run(int64_t tasks, const Task& task) {
    constexpr int64_t kWorthWaking = 4;
    next_ = 0;
    if (tasks < kWorthWaking || helpers_.empty() || getpid() != owner_) return work(0, tasks, task);
    {
      const std::lock_guard lock(mutex_);
      task_ = &task, tasks_ = tasks, ++round_;
    }
    wake_.notify_all();
    work(0, tasks, task);
    {
      const std::lock_guard lock(mutex_);
      task_ = nullptr;
    }
    // The helpers have at most one task each to finish: usually less than a sleep would cost.
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (busy_ && std::chrono::steady_clock::now() < patience) continue;
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return !busy_; });
  }

 private:
  void work(int thread, int64_t tasks, const Task& task) {
    for (int64_t index; (index = next_++) < tasks;) task(thread, index);
  }

  void serve(int thread) {
    std::unique_lock lock(mutex_);
    for (uint64_t seen = 0;; seen = round_) {
      wake_.wait(lock, [&] { return closing_ || (task_ && round_ != seen); });
      if (closing_) return;
      const Task& task = *task_;
      const int64_t tasks = tasks_;
      ++busy_;
      lock.unlock();
      work(thread, tasks, task);
      lock.lock();
      if (!--busy_) idle_.notify_one();
    }
  }

  const pid_t owner_ = getpid();  // A forked child has no helpers, and works alone.
  std::mutex mutex_;
  std::condition_variable wake_, idle_;
  const Task* task_ = nullptr;  // Null once no helper may join the round.
  int64_t tasks_ = 0;
  uint64_t round_ = 0;
  bool closing_ = false;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int> busy_ = 0;
  std::vector<std::thread> helpers_;
};
