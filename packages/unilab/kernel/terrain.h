// `Terrain.height` of scene/terrain.py, whose `_tables` describes the tiles and the facets.
#pragma once

#include <cmath>
#include <cstdint>

struct Ground {
  const float *tiles, *facets;
  int64_t tile_count, facet_count, levels, strips;
  float corner_x, corner_y, tile_size;

  float height(float x, float y) const {
    // In tiles, within the flat ring around the map. So is a NaN.
    const auto place = [&](float offset, int64_t count) {
      const float at = offset / tile_size + 1, last = count + 1.5f;
      return at > 0 ? (at < last ? at : last) : 0;
    };
    float u = place(x - corner_x, levels), v = place(y - corner_y, strips);
    const float* tile = tiles + int(u) * (strips + 2) + int(v);
    u = (u - int(u)) * tile[0], v = (v - int(v)) * tile[tile_count];
    const int cell = int(tile[3 * tile_count]) + int(u) * int(tile[2 * tile_count]) + int(v);
    u -= int(u), v -= int(v);
    const float* facet = facets + 2 * cell + (u < v);
    return facet[0] + facet[facet_count] * u + facet[2 * facet_count] * v;
  }
};
