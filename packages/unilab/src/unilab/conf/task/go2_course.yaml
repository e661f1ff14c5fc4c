defaults: [go2_rough]
description: A Go2 that knows the ground crosses steps and gaps. It teaches go2_depth.

env:
  scene:
    ground:
      terrain:
        levels: 7
        tile_size: 12
        stairs: {height: [0.03, 0.18], width: 0.35, steps: 4, share: 2}
        gaps: {gap: [0.04, 0.22]}
        slopes: null
        rough: null
        blocks: null
  commands:
    velocity:
      params: {forward: [0.3, 1], sideways: [0, 0], heading: [-0.2, 0.2], standing: 0}
  events:
    reset_root_state_uniform: {params: {yaw: [-0.4, 0.4]}}
  observations:
    actor:
      terms:
        height_scan:
          clip: [-0.25, 0.25]
          params: {x: [-0.12, 0.36], y: [0, 0], points: [9, 1]}
  min_reward: 0
  rewards:
    is_terminated: null
    # Broad, and with slow commands above, or it may learn to stand still.
    track_linear_velocity: {weight: 2.5, params: {std: 0.55}}
    track_closely: {weight: 0.5}
    is_alive: {weight: 4}
    feet_gait: {weight: 2}
    feet_at_edges: {weight: -0.9, params: {sensor: feet}}
    flat_orientation_l2: {weight: -0.5}

eval:
  env:
    episode_length_s: 12
    commands:
      velocity:
        params: {forward: [0.6, 1], sideways: [0, 0], heading: [0, 0]}
    scene:
      ground:
        terrain:
          tile_size: 30
          stairs: {height: [0.15, 0.15], width: 0.35, steps: 4}
          gaps: {gap: [0.2, 0.2], width: 1, share: 1}
          slopes: null
  scores:
    success_rate: {func: crossing_rate, params: {distance: 5}}

training: {max_env_steps: 14000000}

tuning:
  ppo: # with go2_rough's networks, some seeds fall on the stairs in over 10 % of episodes
    algo: {actor_hidden: [256, 128], critic_hidden: [256, 128], gamma: 0.99}
