# Written by `unilab init`. Each "Guessed" marks what to check against your robot.
description: $description

env:
  num_envs: 1024
  episode_length_s: 20
  substeps: 4
  physics: $physics

  scene:
    ground: {friction: 0.4} # a contact takes the larger friction, so the tyres' own decides
    entities:
      robot:
        $entity

  actions:
    joint_position: {params: {scale: 0.25, joints: &posed $joints}}
    $why_wheels
    joint_velocity: {params: {scale: $spin, joints: &wheels $wheels}}

  commands:
    $why_pace
    velocity:
      func: uniform_velocity
      resample_s: [2, 4]
      params: &speeds {forward: $forward, yaw: [-1, 1]}

  observations:
    actor: # only what a real robot can measure. A wheel's angle means nothing
      terms:
        base_ang_vel: {noise: 0.2}
        projected_gravity: {noise: 0.05}
        joint_pos_rel: {noise: 0.01, params: {joints: $posed}}
        joint_vel: {noise: 1.5, params: {joints: $posed}}
        wheel_vel: {func: joint_vel, noise: 0.5, params: {joints: *wheels}}
        last_action: {}
        velocity: {func: generated_commands, params: {command: velocity}}
    critic:
      extends: actor
      terms:
        base_lin_vel: {}
        base_height: {}

  rewards:
    track_linear_velocity: {weight: 1.5, params: {std: $loose}}
    track_closely: {func: track_linear_velocity, weight: 1.5, params: {std: $close}}
    track_angular_velocity: {weight: 1.5, params: {std: 0.6}}
    turn_closely: {func: track_angular_velocity, weight: 1.5, params: {std: 0.25}}
    is_alive: {weight: 1.5}
    is_terminated: {weight: -5} # turning on the spot can splay the legs, slowly, until it tips
    vertical_speed_l2: {weight: -1}
    roll_pitch_rate_l2: {weight: -0.03}
    flat_orientation_l2: {weight: -5}
    action_rate_l2: {weight: -0.02}
    joint_deviation_l2: {weight: -2.5, params: {joints: $posed}}
    # too_fast: {func: my_terms.joint_speed_over, weight: -0.1, params: {limit: 30}}

  terminations:
    bad_orientation: {params: {limit_deg: 60}}
    root_height_below: {params: {height: $fallen}}

  events:
    reset_root_state_uniform: {mode: reset, params: {yaw: [-3.14, 3.14]}}
    reset_joints_by_offset: {mode: reset, params: {joints: $posed, position: [-0.1, 0.1]}}
    randomize_mass: {mode: reset, params: {mass: {scale: [0.85, 1.15]}}}
    randomize_friction:
      mode: reset
      params: {friction: {set: [0.4, 1.2], shared: true}, bodies: $tyres}
    randomize_pd_gains:
      mode: reset
      params: {stiffness: {scale: [0.9, 1.1]}, damping: {scale: [0.8, 1.2]}}
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_s: [3, 6]
      params: {x: $push, y: $push}

eval:
  env:
    commands:
      velocity: {resample_s: [4, 8], params: *speeds}
    events: {push: null}
  scores:
    velocity_error: {}
    yaw_rate_error: {}
    fall_rate: {params: {height: $fallen, limit_deg: 60}}

training: {max_env_steps: 2000000}

tuning:
  ppo:
    algo: &on_policy
      actor_hidden: [64, 64]
      critic_hidden: [64, 64]
      initial_std: 0.5
      optimizer: muon
      symmetry: auto
      horizon: 10
      epochs: 3
      minibatches: 6
      gamma: 0.985
      lam: 0.92
      target_kl: 0.03
  appo:
    algo: *on_policy

camera: {follow: robot, target: $centre, distance: $distance, elevation_deg: -15}
