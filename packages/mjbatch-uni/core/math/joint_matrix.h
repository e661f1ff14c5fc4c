// A sparse symmetric matrix with a row for each joint, and its factor L' D L.
//
// Rows are eliminated from the last place to the first, which fills in nothing along a tree. The
// pattern is the union of what the worlds of a block need. Where a world needs less, its entries
// are zero and change none of its sums, whose order is fixed by the places alone.
#pragma once

#include <algorithm>
#include <vector>

#include "math/lanes.h"
#include "topology.h"

class JointMatrix {
 public:
  explicit JointMatrix(const Topology& model)
      : links_(model.links), size_(count(links_)), words_((size_ + 63) / 64) {}

  // A pattern is made by `start_pattern`, any number of `join`, and `finish_pattern`. It starts
  // with an entry for every two joints of which one carries the other.
  void start_pattern() {
    pattern_.assign(static_cast<size_t>(size_) * words_, 0);
    for (const LinkSpec& link : links_) {
      if (link.parent == size_) continue;
      const int above = links_[link.parent].place;
      std::copy_n(bits(above), words_, bits(link.place));
      mark(link.place, above);
    }
  }

  // Adds an entry for every two of `places`, which fall.
  void join(const std::vector<int>& places) {
    for (int i = 1; i < count(places); ++i) mark(places[0], places[i]);
  }

  void finish_pattern() {
    columns_.clear();
    rows_.resize(size_);
    int entries = size_;  // So that no row's column 0 lies before the first entry.
    for (int place = size_ - 1; place >= 0; --place) {
      Span& span = rows_[place];
      span.first = count(columns_);
      for (int word = 0; word < words_; ++word) {
        for (uint64_t left = bits(place)[word]; left; left &= left - 1) {
          columns_.push_back(64 * word + __builtin_ctzll(left));
        }
      }
      span.end = count(columns_);
      const int lowest = span.first < span.end ? columns_[span.first] : place;
      span.offset = entries - lowest;
      entries += place + 1 - lowest;
      if (span.first == span.end) continue;
      const int next = columns_.back();  // It inherits the fill.
      for (int word = 0; word < words_; ++word) bits(next)[word] |= bits(place)[word];
      bits(next)[next / 64] &= ~(uint64_t{1} << next % 64);
    }
    for (int place = 0; place < size_; ++place) {
      Span& span = rows_[place];
      const int size = span.end - span.first;
      const bool continues = size && columns_[span.end - 1] == place - 1 &&
                             size == rows_[place - 1].end - rows_[place - 1].first + 1;
      span.run = continues ? std::min(rows_[place - 1].run + 1, kLongestRun) : 1;
    }
    if (count(entries_) < entries) entries_.resize(entries);
    right.resize(size_), panel_.resize(kLongestRun * size_), least_pivots_.resize(size_);
  }

  void clear() {
    for (int place = 0; place < size_; ++place) {
      for (int i = rows_[place].first; i < rows_[place].end; ++i) at(place, columns_[i]) = Lane{};
    }
  }

  // By places, of which `column` is not the higher.
  Lane& at(int row, int column) { return entries_[rows_[row].offset + column]; }

  // Adds the sum of weight[k] d[k] d[k]' for `k` below `n`. The entry of d[k] for the `i`th of
  // `places`, which fall, is `directions[i * stride + k]`.
  template <int n, int stride = n>
  INLINE void add_springs(const std::vector<int>& places, const Lane* weight,
                          const Lane* directions) {
    const int size = count(places), *const place = places.data();
    Lane* const entries = entries_.data();
    for (int i = 0; i < size; ++i) {
      Lane weighted[n];
      for (int k = 0; k < n; ++k) weighted[k] = weight[k] * directions[i * stride + k];
      const ptrdiff_t offset = rows_[place[i]].offset;
      for (int j = i; j < size; ++j) {
        Lane sum = entries[offset + place[j]];
        for (int k = 0; k < n; ++k) sum += weighted[k] * directions[j * stride + k];
        entries[offset + place[j]] = sum;
      }
    }
  }

  // Leaves L below the diagonal, and the inverse of D on it. Does the first half of a solve as it
  // goes, and returns as `reduce` does.
  Lane factor() {
    for (int place = 0; place < size_; ++place) least_pivots_[place] = 1e-7f * at(place, place);
    Lane product{};
    for (int place = size_ - 1; place >= 0; place -= rows_[place].run) {
      switch (rows_[place].run) {
        case 1:
          eliminate<1>(place, product);
          break;
        case 2:
          eliminate<2>(place, product);
          break;
        case 3:
          eliminate<3>(place, product);
          break;
        default:
          eliminate<kLongestRun>(place, product);
      }
    }
    return product;
  }

  // The first half of a solve. Returns right' inv(matrix) right.
  Lane reduce() {
    Lane product{};
    for (int place = size_ - 1; place >= 0; --place) {
      const Lane value = right[place];
      if (!any(value != 0)) continue;
      for (int i = rows_[place].first; i < rows_[place].end; ++i) {
        right[columns_[i]] -= at(place, columns_[i]) * value;
      }
      right[place] = value * at(place, place);
      product += value * right[place];
    }
    return product;
  }

  // The second half, which leaves the solution in `right`.
  void substitute() {
    for (int place = 0; place < size_; ++place) {
      Lane value = right[place];
      for (int i = rows_[place].first; i < rows_[place].end; ++i) {
        value -= at(place, columns_[i]) * right[columns_[i]];
      }
      right[place] = value;
    }
  }

  std::vector<Lane> right;  // The right-hand side, by place.

 private:
  struct Span {
    int first, end;  // In `columns_`, rising.
    int offset;      // In `entries_`, of where column 0 would be.
    int run;         // So many rows from this one down have the same columns, but for each other.
  };

  static constexpr int kLongestRun = 4;

  // Eliminates the run of `k` rows from `top` down. Each entry gets the same terms in the same
  // order as if they went one by one, but is loaded and stored only once.
  template <int k>
  void eliminate(int top, Lane& product) {
    const Span lowest = rows_[top - k + 1];
    const int *const columns = columns_.data() + lowest.first, size = lowest.end - lowest.first;
    Lane *const entries = entries_.data(), *const panel = panel_.data(),
                *const loads = right.data();
    Lane *own[k], inverses[k], reduced[k], ratios[k][k];
    for (int a = 0; a < k; ++a) own[a] = entries + rows_[top - a].offset;
    for (int a = 0; a < k; ++a) {
      // A pivot that rounding has all but cancelled is kept positive.
      own[a][top - a] = inverses[a] = 1 / max(least_pivots_[top - a], own[a][top - a]);
      reduced[a] = loads[top - a], loads[top - a] = reduced[a] * inverses[a];
      product += reduced[a] * loads[top - a];
      for (int c = a + 1; c < k; ++c) {
        ratios[a][c] = own[a][top - c] * inverses[a];
        for (int d = c; d < k; ++d) own[c][top - d] -= ratios[a][c] * own[a][top - d];
        own[a][top - c] = ratios[a][c], loads[top - c] -= ratios[a][c] * reduced[a];
      }
    }
    for (int i = 0; i < size; ++i) {
      const int column = columns[i];
      Lane values[k], load = loads[column];
      for (int a = 0; a < k; ++a) {
        values[a] = own[a][column];
        for (int c = 0; c < a; ++c) values[a] -= ratios[c][a] * values[c];
      }
      for (int a = 0; a < k; ++a) {
        panel[k * i + a] = values[a];
        own[a][column] = values[a] = values[a] * inverses[a];
        load -= values[a] * reduced[a];
      }
      loads[column] = load;
      Lane* const target = entries + rows_[column].offset;
      for (int j = 0; j <= i; ++j) {
        Lane entry = target[columns[j]];
        for (int a = 0; a < k; ++a) entry -= values[a] * panel[k * j + a];
        target[columns[j]] = entry;
      }
    }
  }

  uint64_t* bits(int place) { return &pattern_[static_cast<size_t>(place) * words_]; }
  void mark(int row, int column) { bits(row)[column / 64] |= uint64_t{1} << column % 64; }

  const std::vector<LinkSpec>& links_;
  const int size_, words_;
  std::vector<uint64_t> pattern_;
  std::vector<Span> rows_;
  std::vector<int> columns_;
  std::vector<Lane> entries_, least_pivots_, panel_;
};
