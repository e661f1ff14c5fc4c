// The C interface of the vector executor, for `mjbatch/vector/library.py`, and its only translation
// unit. `pipeline.h` is the place to start reading.
//
// An engine is made in this order: `mjv_create`, `mjv_set_table` for every table, `mjv_start`, and
// `mjv_bind` for every field but the outputs, and with obstacles `mjv_lend` for every thread. The
// caller checks all arguments, and keeps the bound arrays alive.

#if defined(__GNUC__) && !defined(__clang__)  // Fewer spills, of which the sweeps have many.
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>

#include "pipeline.h"
#include "pool.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

struct Engine {
  Topology topology;
  std::vector<std::unique_ptr<Block>> blocks;  // One for each thread.
  std::unique_ptr<Pool> pool;
  uint8_t* faults;

  // Runs `job` on the worlds in `ids`, or on the first `number` if that is null.
  template <class Job>
  void run(const int64_t* ids, int64_t number, Job job) {
    pool->run((number + kLanes - 1) / kLanes, [&](int thread, int64_t index) {
      [[maybe_unused]] const FlushDenormals flush;
      Block& b = *blocks[thread];
      const int64_t first = index * kLanes;
      b.used = static_cast<int>(std::min<int64_t>(kLanes, number - first));
      for (int lane = 0; lane < kLanes; ++lane) {
        const int64_t position = first + std::min(lane, b.used - 1);
        b.worlds[lane] = ids ? ids[position] : position;
      }
      job(b);
    });
  }
};

// 2 if this CPU can run the AVX-512 build, 1 if the AVX2 build, else 0. Ask the baseline build.
EXPORT int mjv_cpu_level() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  return 1 + (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"));
#else
  return 0;
#endif
}

// The name and the `Role` of each field, and then null.
EXPORT const char* mjv_field(int index, int* role) {
  const Fields fields;
  if (index >= count(fields.all)) return nullptr;
  *role = fields.all[index]->role;
  return fields.all[index]->name;
}

EXPORT Engine* mjv_create() { return new Engine(); }

EXPORT void mjv_destroy(Engine* engine) { delete engine; }

// Copies a table of `Topology`. Returns whether there is one of that name and width.
EXPORT bool mjv_set_table(Engine* engine, const char* name, const int32_t* data, int rows,
                          int columns) {
  const auto fill = [&](std::string_view its_name, auto& table) {
    if (its_name != name || (rows && sizeof(table[0]) != columns * sizeof(int32_t))) return false;
    table.resize(rows);
    if (rows) std::memcpy(table.data(), data, rows * sizeof(table[0]));
    return true;
  };
  Topology& t = engine->topology;
  return fill("options", t.options) || fill("links", t.links) || fill("bodies", t.bodies) ||
         fill("actuators", t.actuators) || fill("geom_bodies", t.geom_bodies) ||
         fill("site_bodies", t.site_bodies) || fill("lone_bodies", t.lone_bodies) ||
         fill("shapes", t.shapes) || fill("pairs", t.pairs) ||
         fill("distance_pairs", t.distance_pairs) || fill("sensors", t.sensors) ||
         fill("frames", t.frames) || fill("force_signs", t.force_signs) ||
         fill("roamers", t.roamers) || fill("obstacles", t.obstacles) || fill("grid", t.grid) ||
         fill("cell_starts", t.cell_starts) || fill("cell_obstacles", t.cell_obstacles);
}

EXPORT void mjv_start(Engine* engine, int threads, uint8_t* faults) {
  for (int thread = 0; thread < threads; ++thread) {
    engine->blocks.push_back(std::make_unique<Block>(engine->topology));
  }
  engine->pool = std::make_unique<Pool>(threads);
  engine->faults = faults;
}

EXPORT void mjv_lend(Engine* engine, int thread, const Narrowphase* narrowphase) {
  engine->blocks[thread]->narrowphase = *narrowphase;
}

// Points a field at an array: see `Rows`. A shared row is read now, and not again.
EXPORT void mjv_bind(Engine* engine, int field, void* data, Scalar scalar, int items,
                     int item_stride, int is_shared) {
  for (const auto& block : engine->blocks) {
    block->all[field]->bind({data, scalar, items, item_stride, is_shared});
  }
}

EXPORT void mjv_step(Engine* engine, const int64_t* ids, int64_t number, int steps, Stage stage) {
  engine->run(ids, number, [&](Block& b) {
    step(b, steps, stage);
    for (int lane = 0; lane < b.used; ++lane) engine->faults[b.worlds[lane]] = b.diverged[lane] & 1;
  });
}

EXPORT void mjv_set_const(Engine* engine, const int64_t* ids, int64_t number) {
  engine->run(ids, number, set_const);
}
