description: A Unitree Go2 trots at a commanded velocity.

env:
  num_envs: 1024
  episode_length_s: 20
  substeps: 4
  # With a pyramidal cone, the feet would hardly resist twisting.
  physics: {timestep_s: 0.005, integrator: implicitfast, cone: elliptic, impratio: 10}

  scene:
    ground: {}
    entities:
      robot:
        source: "builtin:go2"
        pos: [0, 0, 0.34]
        joint_pos: {".*_hip_joint": 0, ".*_thigh_joint": 0.8, ".*_calf_joint": -1.5}
        actuators:
          legs: # Unitree's gains and limits. The calves are geared down
            joints: ".*"
            stiffness: {".*": 20, ".*_calf_joint": 40}
            damping: {".*": 1, ".*_calf_joint": 2}
            effort_limit: {".*": 23.7, ".*_calf_joint": 45.43}
            no_load_speed: {".*": 30.1, ".*_calf_joint": 15.7}
    sensors:
      feet: {kind: clearance, geoms: [FL, FR, RL, RR]}

  actions:
    joint_position: {delay_s: [0, 0.04], params: {scale: 0.4}}

  commands:
    velocity:
      func: uniform_velocity
      resample_s: [2, 4] # often, since most falls follow a sudden reversal
      params: {forward: [-1, 1], sideways: [-0.5, 0.5], yaw: [-1, 1], standing: 0.1}
    gait: {func: gait_clock, params: {frequency_hz: 3, rests_with: velocity}}

  observations:
    actor: # only what the real robot can measure
      terms:
        base_ang_vel: {noise: 0.2, bias: 0.02}
        projected_gravity: {noise: 0.05, bias: 0.03} # an IMU that is askew by up to 2°
        joint_pos_rel: {noise: 0.01}
        joint_vel: {noise: 1.5}
        last_action: {}
        velocity: {func: generated_commands, params: {command: velocity}}
        gait: {func: generated_commands, params: {command: gait}}
    critic:
      extends: actor
      terms:
        base_lin_vel: {}
        base_height: {}
        feet: {func: sensor, params: {name: feet}}

  min_reward: 0 # so that falling never pays
  rewards:
    track_linear_velocity: {weight: 2.5, params: {std: 0.45}}
    track_closely: {func: track_linear_velocity, weight: 1.5, params: {std: 0.2}}
    track_angular_velocity: {weight: 2, params: {std: 0.3}}
    track_mean_velocity: {weight: 1.5}
    feet_gait: {weight: 3, params: {sensor: feet, phases: [0, 0.5, 0.5, 0], height: 0.07}}
    is_alive: {weight: 2} # without it, some seeds pitch over at speed in 3 % of episodes
    vertical_speed_l2: {weight: -1}
    roll_pitch_rate_l2: {weight: -0.03}
    flat_orientation_l2: {weight: -2}
    action_rate_l2: {weight: -0.015}
    joint_deviation_l2: {weight: -0.1}
    standing_motion_l2: {weight: -0.005}

  terminations:
    bad_orientation: {params: {limit_deg: 60}}
    root_height_below: {params: {height: 0.15}}

  events:
    reset_root_state_uniform: {mode: reset, params: {yaw: [-3.14, 3.14]}}
    reset_joints_by_offset: {mode: reset, params: {position: [-0.1, 0.1]}}
    randomize_mass: {mode: startup, params: {mass: {scale: [0.85, 1.15]}}}
    randomize_friction:
      mode: startup
      params:
        geoms: [FL, FR, RL, RR]
        friction: {set: [0.4, 1.2], shared: true}
        torsion: {set: [0.008, 0.04], shared: true} # Unitree's file has 0.02
    randomize_pd_gains:
      mode: startup
      params: {stiffness: {scale: [0.9, 1.1]}, damping: {scale: [0.8, 1.2]}}
    randomize_com: {mode: startup, params: {com: {add: [-0.02, 0.02]}}}
    randomize_encoder_bias: {mode: startup, params: {bias: {add: [-0.02, 0.02]}}}
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_s: [3, 6]
      params: {x: [-0.5, 0.5], y: [-0.5, 0.5]}

eval:
  episodes: 256
  env: # stated in full, so that an easier training does not make an easier test
    episode_length_s: 20
    commands:
      velocity:
        resample_s: [4, 8]
        params: {forward: [-1, 1], sideways: [-0.5, 0.5], yaw: [-1, 1], standing: 0}
    events: {push: null}
  scores:
    velocity_error: {}
    yaw_rate_error: {}
    fall_rate: {params: {height: 0.15, limit_deg: 60}}
    foot_lift: {params: {sensor: feet}}

training: {max_env_steps: 2200000}

tuning:
  ppo:
    algo: &on_policy
      actor_hidden: [64, 64]
      critic_hidden: [64, 64]
      initial_std: 0.8
      optimizer: muon
      symmetry: auto
      horizon: 6
      epochs: 3
      minibatches: 6
      gamma: 0.965
      lam: 0.88
      target_kl: 0.04
  appo:
    algo: *on_policy
  sac:
    algo:
      action_limit: 2
      gamma: 0.96
      critics: 1
      tau: 0.05
      actor_every: 2
      replay_steps: 1024
      target_entropy: -0.8
    num_envs: 128
    max_env_steps: 990000

camera: {follow: robot, target: [0, 0, 0.25], distance: 1.5, elevation_deg: -15}
