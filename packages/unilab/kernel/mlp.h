// An MLP's passes on a tile of samples, which is small enough to stay in the cache between them.
#pragma once

#include <algorithm>
#include <cmath>

#include "product.h"

constexpr int kTile = 48;
constexpr int kMostLayers = 33;

// As torch holds it. Layer l has weights (sizes[l + 1], sizes[l]).
struct MlpSpec {
  int layers, activation;
  int sizes[kMostLayers + 1];
  const float* weights[kMostLayers];
  const float* biases[kMostLayers];
};

// A copy of the weights in padded rows: by input for the forward pass, by output for the backward.
struct Mlp {
  MlpSpec spec;
  Matrix by_input[kMostLayers], by_output[kMostLayers], bias[kMostLayers];

  void take(const MlpSpec& given, bool for_backward) {
    spec = given;
    for (int l = 0; l < spec.layers; ++l) {
      const int inputs = spec.sizes[l], outputs = spec.sizes[l + 1];
      by_input[l].resize(inputs, outputs), bias[l].resize(1, outputs);
      std::copy_n(spec.biases[l], outputs, bias[l][0]);
      for (int i = 0; i < inputs; ++i) {
        float* row = by_input[l][i];
        for (int o = 0; o < outputs; ++o) row[o] = spec.weights[l][o * inputs + i];
      }
      if (!for_backward || !l) continue;
      by_output[l].resize(outputs, inputs);
      for (int o = 0; o < outputs; ++o)
        std::copy_n(spec.weights[l] + o * inputs, inputs, by_output[l][o]);
    }
  }
};

struct Gradient {
  Matrix weights[kMostLayers], biases[kMostLayers];

  // In the order of torch's parameters.
  void write(float* flat, const MlpSpec& spec) const {
    for (int l = 0; l < spec.layers; ++l) {
      const int inputs = spec.sizes[l], outputs = spec.sizes[l + 1];
      for (int o = 0; o < outputs; ++o) flat = std::copy_n(weights[l][o], inputs, flat);
      flat = std::copy_n(biases[l][0], outputs, flat);
    }
  }

  void add(const Gradient& other, int layers) {
    for (int l = 0; l < layers; ++l) {
      for (size_t at = 0; at < weights[l].data.size(); ++at)
        weights[l].data[at] += other.weights[l].data[at];
      for (size_t at = 0; at < biases[l].data.size(); ++at)
        biases[l].data[at] += other.biases[l].data[at];
    }
  }
};

// `values[0]` is for the caller to fill. After `forward`, the caller replaces the outputs with the
// loss's slopes by them, and calls `backward`.
struct Tile {
  Matrix values[kMostLayers + 1], slopes[kMostLayers];

  void fit(const MlpSpec& spec) {
    for (int l = 0; l <= spec.layers; ++l) values[l].resize(kTile, spec.sizes[l]);
    for (int l = 1; l < spec.layers; ++l) slopes[l].resize(kTile, spec.sizes[l]);
  }

  Matrix& forward(const Mlp& mlp, int rows) {
    const int layers = mlp.spec.layers;
    for (int l = 0; l < layers; ++l) {
      const Start bias{mlp.bias[l].data.data(), 0};
      multiply(rows, mlp.spec.sizes[l], plain(values[l]), mlp.by_input[l], bias, values[l + 1]);
      if (l + 1 == layers) break;
      switch (mlp.spec.activation) {
        case kElu:
          activate_layer<kElu>(l + 1, rows);
          break;
        case kRelu:
          activate_layer<kRelu>(l + 1, rows);
          break;
        case kSilu:
          activate_layer<kSilu>(l + 1, rows);
          break;
        default:
          activate_layer<kTanh>(l + 1, rows);
      }
    }
    return values[layers];
  }

  // Each layer's values give way to the slopes by them. `is_first` starts the sums anew.
  void backward(const Mlp& mlp, int rows, Gradient& sum, bool is_first) {
    for (int l = mlp.spec.layers - 1; l >= 0; --l) {
      const int inputs = mlp.spec.sizes[l], outputs = mlp.spec.sizes[l + 1];
      const Matrix& above = values[l + 1];
      Matrix &weights = sum.weights[l], &biases = sum.biases[l];
      weights.resize(outputs, inputs), biases.resize(1, outputs);
      const Start so_far = is_first ? Start{} : Start{weights.data.data(), weights.vectors};
      multiply(outputs, rows, transposed(above), values[l], so_far, weights);
      for (int j = 0; j < above.vectors; ++j) {
        Vector total = is_first ? Vector{} : biases.data[j];
        for (int row = 0; row < rows; ++row) total += above.data[row * above.vectors + j];
        biases.data[j] = total;
      }
      if (!l) break;
      multiply(rows, outputs, plain(above), mlp.by_output[l], {}, values[l]);
      for (int at = 0; at < rows * values[l].vectors; ++at)
        values[l].data[at] *= slopes[l].data[at];
    }
  }

 private:
  template <Activation kind>
  void activate_layer(int l, int rows) {
    Vector *value = values[l].data.data(), *slope = slopes[l].data.data();
    for (int at = 0, end = rows * values[l].vectors; at < end; ++at) {
      Vector x = value[at];
      slope[at] = activate<kind>(x), value[at] = x;
    }
  }
};
