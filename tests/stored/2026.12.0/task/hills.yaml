format: 1
defaults: [walk.yaml]
env:
  scene:
    ground: {terrain: {levels: 2, stairs: {}}}
  observations:
    actor:
      terms: {joint_vel: {history: 2, delay_s: [0, 0.02]}}
  rewards:
    too_fast: {func: my_terms.joint_speed_over, weight: -1e-1, params: {limit: 1}}
  curriculum: {terrain_levels: {}}
