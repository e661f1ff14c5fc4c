defaults: [go2_walk]
description: A Unitree Go2 trots over stairs, slopes, rough ground and blocks.

env:
  episode_length_s: 10 # so that the curriculum moves often
  physics: {cone: pyramidal, impratio: 1}
  actions:
    joint_position: {params: {scale: 0.5}}
  commands:
    gait: {params: {frequency_hz: 2}} # for longer steps
  events:
    randomize_friction: {params: {torsion: null}}
  scene:
    ground:
      terrain: {stairs: {height: [0.02, 0.13], share: 5}, slopes: {}, rough: {}, blocks: {}}
  observations:
    actor:
      terms:
        height_scan:
          noise: 0.01
          params: {bodies: ".*_foot", x: [-0.18, 0.18], y: [-0.12, 0.12], points: [3, 3]}
  min_reward: null # or it would cancel the price of a fall
  rewards:
    is_terminated: {weight: -5}
    track_linear_velocity: {weight: 1.5} # staying up counts for more than on level ground
    track_closely: {weight: 1}
    track_angular_velocity: {weight: 1.25, params: {std: 0.33}}
    track_mean_velocity: null
    is_alive: {weight: 3}
    feet_gait: {weight: 3, params: {height: 0.1, std: 0.085, reach: 0.12}}
    flat_orientation_l2: {weight: -1}
    vertical_speed_l2: {weight: -0.5}
  terminations:
    left_tile: {time_out: true}
  curriculum:
    terrain_levels: {}

eval:
  env:
    scene:
      ground:
        terrain: # no command leads off a tile of this size in 20 s
          levels: 1
          tile_size: 52
          stairs: {height: [0.1, 0.1], width: 0.3, steps: 6, share: 1}
          slopes: {angle_deg: [15, 15], width: 2, share: 1}
          rough: null
          blocks: null
    terminations: {left_tile: null}

training: {max_env_steps: 10000000}

tuning:
  ppo:
    algo: &on_policy
      actor_hidden: [128, 64]
      critic_hidden: [128, 64]
      initial_std: 0.65
      horizon: 12
      gamma: 0.98
      lam: 0.9
      target_kl: 0.03
  appo: {algo: *on_policy}
  sac: {max_env_steps: 5000000}
  distill: {num_envs: 512, max_env_steps: 7000000}

camera: {distance: 2, elevation_deg: -20}
