// The gradient of PPO's loss on one minibatch: `OnPolicy._loss` in rl/algos/ppo.py, differentiated.
//
// The minibatch is cut into parts by its size alone, and their sums are added in order, so the
// result does not depend on the number of threads.
#pragma once

#include "mlp.h"
#include "team.h"

// The columns of `Samples`, and the rows of them that make the minibatch.
struct PpoBatch {
  const float *actor_inputs, *critic_inputs, *actions, *old_means, *old_log_probs, *advantages,
      *returns, *weights;
  const int64_t* chosen;
  int64_t count;
  const float *log_std, *old_log_std;
  float clip, value_weight, entropy_weight, kl_weight;
};

struct PpoPart {
  Gradient gradient;
  std::vector<float> by_log_std;
  double loss, kl;
};

inline void gather(const float* source, int size, const int64_t* chosen, int rows, Matrix& tile) {
  for (int row = 0; row < rows; ++row) std::copy_n(source + chosen[row] * size, size, tile[row]);
}

// Turns each row of `means` into the slope of the loss by it.
inline void policy_slopes(const PpoBatch& batch, const int64_t* chosen, int rows, int size,
                          const float* precision, const float* old_variance, float constant_kl,
                          float log_std_sum, Matrix& means, PpoPart& part) {
  const float share = 1.f / batch.count;
  float* by_log_std = part.by_log_std.data();
  for (int row = 0; row < rows; ++row) {
    const int64_t at = chosen[row];
    const float *action = batch.actions + at * size, *old_mean = batch.old_means + at * size;
    float *mean = means[row], distance = 0, drift = 0;
    for (int a = 0; a < size; ++a) {
      distance += (action[a] - mean[a]) * (action[a] - mean[a]) * precision[a];
      drift += (old_mean[a] - mean[a]) * (old_mean[a] - mean[a]) * precision[a];
    }
    const float ratio = std::exp(-0.5f * distance - log_std_sum - batch.old_log_probs[at]);
    const float free = ratio * batch.advantages[at];
    const float bounded = clamped(ratio, 1 - batch.clip, 1 + batch.clip) * batch.advantages[at];
    part.loss -= double(bounded < free ? bounded : free);
    part.kl += double(batch.weights[at] * (constant_kl + 0.5f * drift));
    const float by_log_prob = bounded < free ? 0 : -free * share;
    const float by_kl = batch.kl_weight * batch.weights[at] * share;
    for (int a = 0; a < size; ++a) {
      const float error = action[a] - mean[a], shift = mean[a] - old_mean[a];
      by_log_std[a] += by_log_prob * (error * error * precision[a] - 1) +
                       by_kl * (1 - (old_variance[a] + shift * shift) * precision[a]);
      mean[a] = (by_log_prob * error + by_kl * shift) * precision[a];
    }
  }
}

inline void value_slopes(const PpoBatch& batch, const int64_t* chosen, int rows, Matrix& values,
                         PpoPart& part) {
  for (int row = 0; row < rows; ++row) {
    const float error = values[row][0] - batch.returns[chosen[row]];
    const float weight = batch.weights[chosen[row]];
    part.loss += double(weight * error * error);
    values[row][0] = 2 * batch.value_weight * weight * error / batch.count;
  }
}

// `gradient` is by log_std, the actor's layers and the critic's. `losses` gets the policy's, the
// value's and the KL.
inline void ppo_gradient(const MlpSpec& actor, const MlpSpec& critic, const PpoBatch& batch,
                         float* gradient, float* losses, int threads) {
  constexpr int kMostParts = 16, kLeastTiles = 4;
  thread_local Mlp own_networks[2];
  thread_local std::vector<PpoPart> own_parts(2 * kMostParts);
  Mlp* networks = own_networks;  // The helpers need the caller's, and not their own.
  PpoPart* parts = own_parts.data();
  Team::run(threads, 2, [&](int which) { networks[which].take(which ? critic : actor, true); });

  const int size = actor.sizes[actor.layers];
  std::vector<float> precision(size), old_variance(size);
  float log_std_sum = 0, constant_kl = 0;
  for (int a = 0; a < size; ++a) {
    precision[a] = std::exp(-2 * batch.log_std[a]),
    old_variance[a] = std::exp(2 * batch.old_log_std[a]);
    const float change = batch.log_std[a] - batch.old_log_std[a];
    log_std_sum += batch.log_std[a], constant_kl += change + 0.5f * std::expm1(-2 * change);
  }

  const int64_t tiles = (batch.count + kTile - 1) / kTile;
  const int count = int(clamped<int64_t>(tiles / kLeastTiles, 1, kMostParts));
  Team::run(threads, 2 * count, [&](int task) {
    thread_local Tile own_tiles[2];
    const int which = task / count, index = task % count;
    const Mlp& mlp = networks[which];
    Tile& tile = own_tiles[which];
    PpoPart& part = parts[which * kMostParts + index];
    tile.fit(mlp.spec);
    part.loss = part.kl = 0, part.by_log_std.assign(size, 0);
    const int64_t first = tiles * index / count, end = tiles * (index + 1) / count;
    for (int64_t at = first; at < end; ++at) {
      const int64_t* chosen = batch.chosen + at * kTile;
      const int rows = int(std::min<int64_t>(kTile, batch.count - at * kTile));
      gather(which ? batch.critic_inputs : batch.actor_inputs, mlp.spec.sizes[0], chosen, rows,
             tile.values[0]);
      Matrix& outputs = tile.forward(mlp, rows);
      if (which) {
        value_slopes(batch, chosen, rows, outputs, part);
      } else {
        policy_slopes(batch, chosen, rows, size, precision.data(), old_variance.data(), constant_kl,
                      log_std_sum, outputs, part);
      }
      tile.backward(mlp, rows, part.gradient, at == first);
    }
  });

  float* starts[] = {gradient + size, gradient + size};
  for (int l = 0; l < actor.layers; ++l) starts[1] += (actor.sizes[l] + 1) * actor.sizes[l + 1];
  Team::run(threads, 2, [&](int which) {
    PpoPart* own = parts + which * kMostParts;
    const MlpSpec& spec = networks[which].spec;
    for (int index = 1; index < count; ++index) {
      own->gradient.add(own[index].gradient, spec.layers);
      own->loss += own[index].loss, own->kl += own[index].kl;
      for (int a = 0; a < size; ++a) own->by_log_std[a] += own[index].by_log_std[a];
    }
    own->gradient.write(starts[which], spec);
    losses[which] = float(own->loss / batch.count);
  });
  for (int a = 0; a < size; ++a) gradient[a] = parts->by_log_std[a] - batch.entropy_weight;
  losses[2] = float(parts->kl / batch.count);
}
