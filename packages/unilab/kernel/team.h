// Threads that share out numbered tasks. Updates come in bursts, so they spin briefly before sleep.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "vectors.h"

class Team {
 public:
  using Task = std::function<void(int index)>;

  // Runs `task` for each index below `count`, on up to `threads` threads, the caller among them.
  static void run(int threads, int count, const Task& task) {
    static Team& team = *new Team;  // never destroyed, since its threads outlive `main`
    const NoDenormals scope;
    std::unique_lock turn(team.one_caller_, std::defer_lock);
    if (threads > 1 && count > 1 && getpid() == team.owner_ && turn.try_lock()) {
      team.share(std::min(threads, count) - 1, count, task);
    } else {
      for (int index = 0; index < count; ++index) task(index);
    }
  }

 private:
  void share(int helpers, int count, const Task& task) {
    try {
      for (; started_ < helpers; ++started_) std::thread(&Team::help, this, started_).detach();
    } catch (const std::system_error&) {  // Those that there are will do.
    }
    task_ = &task, wanted_ = helpers, unfinished_ = count;
    {
      const std::lock_guard lock(sleeping_);
      unclaimed_ = count;
    }
    wake_.notify_all();
    work();
    while (unfinished_) std::this_thread::yield();
  }

  void work() {
    for (int left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      (*task_)(left - 1);
      --unfinished_;
      left = unclaimed_;
    }
  }

  void help(int number) {
    const NoDenormals scope;
    const auto has_work = [&] { return unclaimed_ > 0 && number < wanted_; };
    for (;; work()) {
      const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(250);
      while (!has_work() && std::chrono::steady_clock::now() < patience) std::this_thread::yield();
      if (has_work()) continue;
      std::unique_lock lock(sleeping_);
      wake_.wait(lock, has_work);
    }
  }

  const pid_t owner_ = getpid();  // A forked child has no helpers.
  std::mutex one_caller_, sleeping_;
  std::condition_variable wake_;
  const Task* task_ = nullptr;
  std::atomic<int> unclaimed_ = 0, unfinished_ = 0, wanted_ = 0;
  int started_ = 0;
};
