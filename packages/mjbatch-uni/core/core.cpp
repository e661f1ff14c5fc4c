// The C interface of the vector executor, for `mjbatch/vector/library.py`, and its only translation
// unit. `pipeline.h` is the place to start reading.
//
// An engine is made in this order: `mjv_create`, `mjv_set_table` for every table, `mjv_set_hulls`,
// `mjv_start`, `mjv_lend` for every thread, and `mjv_bind` for every field but the outputs. The
// caller checks all arguments, and keeps the bound arrays alive.

#if defined(__GNUC__) && !defined(__clang__)  // Fewer spills, of which the sweeps have many.
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <string_view>

#include "casting/casting.h"
#include "pipeline.h"
#include "pool.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

constexpr int kMostBurden = 31;

// Each world's number of contacts between two moving bodies, which are the costly ones.
inline Ints burden_of(const Block& b) {
  Ints sum{};
  for (const Contact* contact : b.active) sum -= contact->bucket > b.nv ? contact->used : Mask{};
  return select(sum < kMostBurden, sum, splat_int(kMostBurden));
}

struct Engine {
  Topology topology;
  Hulls hulls;
  std::vector<std::unique_ptr<Block>> blocks;  // One for each thread.
  std::unique_ptr<Pool> pool;
  uint8_t* faults;
  double* times;
  std::vector<uint8_t> burdens;  // By world: see `burden_of`.
  std::vector<int64_t> order;

  // A block costs what its busiest world does, so busy worlds should share blocks. They come first,
  // which also lets the threads finish together.
  const int64_t* busiest_first(int64_t worlds) {
    int64_t starts[kMostBurden + 2] = {};
    for (int64_t world = 0; world < worlds; ++world) ++starts[kMostBurden + 1 - burdens[world]];
    std::partial_sum(starts, starts + kMostBurden + 1, starts);
    order.resize(worlds);
    for (int64_t world = 0; world < worlds; ++world)
      order[starts[kMostBurden - burdens[world]]++] = world;
    return order.data();
  }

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
#define FILL(table) fill(#table, t.table)
  return FILL(options) || FILL(links) || FILL(placed_dofs) || FILL(origins) || FILL(bodies) ||
         FILL(geom_bodies) || FILL(site_bodies) || FILL(lone_bodies) || FILL(frames) ||
         FILL(lines) || FILL(line_dofs) || FILL(tendons) || FILL(wraps) || FILL(actuators) ||
         FILL(equalities) || FILL(shapes) || FILL(pairs) || FILL(joins) || FILL(moving_shapes) ||
         FILL(obstacles) || FILL(grid) || FILL(cell_starts) || FILL(cell_obstacles) ||
         FILL(sensors) || FILL(distance_pairs) || FILL(contact_sensors);
#undef FILL
}

// Makes the hulls of the meshes `ids`, which rise.
EXPORT void mjv_set_hulls(Engine* engine, const Meshes* meshes, const int* ids, int number) {
  if (number) engine->hulls.of_meshes.resize(ids[number - 1] + 1);
  for (int i = 0; i < number; ++i) engine->hulls.of_meshes[ids[i]] = hull_of_mesh(*meshes, ids[i]);
}

EXPORT void mjv_start(Engine* engine, int threads, uint8_t* faults, double* times, int64_t worlds) {
  for (int thread = 0; thread < threads; ++thread) {
    engine->blocks.push_back(std::make_unique<Block>(engine->topology, engine->hulls));
  }
  engine->pool = std::make_unique<Pool>(threads);
  engine->faults = faults, engine->times = times;
  if (!engine->topology.joins.empty()) engine->burdens.resize(worlds);
}

EXPORT void mjv_lend(Engine* engine, int thread, const Narrowphase* narrowphase) {
  engine->blocks[thread]->narrowphase = *narrowphase;
}

// Points a field at an array: see `Rows`. A shared row is read now, and not again.
EXPORT void mjv_bind(Engine* engine, int field, void* data, Scalar scalar, int items,
                     int item_stride, int is_shared) {
  for (const auto& block : engine->blocks) {
    block->bind(field, {data, scalar, items, item_stride, is_shared});
  }
}

EXPORT void mjv_step(Engine* engine, const int64_t* ids, int64_t number, int steps, Stage stage,
                     double elapsed) {
  const bool is_sorted = steps && !ids && !engine->burdens.empty();
  engine->run(is_sorted ? engine->busiest_first(number) : ids, number, [&](Block& b) {
    step(b, steps, stage);
    const Ints burden = is_sorted ? burden_of(b) : Ints{};
    for (int lane = 0; lane < b.used && is_sorted; ++lane) {
      engine->burdens[b.worlds[lane]] = static_cast<uint8_t>(burden[lane]);
    }
    for (int lane = 0; lane < b.used; ++lane) {
      engine->faults[b.worlds[lane]] = b.diverged[lane] & 1;
      engine->times[b.worlds[lane]] += elapsed;
    }
  });
}

EXPORT void mjv_set_const(Engine* engine, const int64_t* ids, int64_t number) {
  engine->run(ids, number, set_const);
}

// `poses` and `distances` have a row for each of the `number` worlds, and `rays` one for each ray.
EXPORT void mjv_cast(Engine* engine, const int64_t* ids, int64_t number, const Targets* targets,
                     const float* poses, const float* rays, int ray_count, float reach,
                     float* distances) {
  constexpr int64_t kWorldsInTask = 8;
  const Fan fan(rays, ray_count, reach);
  engine->pool->run((number + kWorldsInTask - 1) / kWorldsInTask, [&](int, int64_t task) {
    [[maybe_unused]] const FlushDenormals flush;
    std::vector<Lane> nearest;
    for (int64_t i = task * kWorldsInTask; i < std::min(number, (task + 1) * kWorldsInTask); ++i) {
      cast(*targets, fan, ids ? ids[i] : i, poses + 7 * i, nearest, distances + ray_count * i);
    }
  });
}
