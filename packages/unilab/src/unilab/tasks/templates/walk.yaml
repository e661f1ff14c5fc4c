# Written by `unilab init`. Each "Guessed" marks what to check against your robot.
description: $description

env:
  num_envs: $envs
  episode_length_s: 20
  substeps: 4
  physics: $physics

  scene:
    ground: {friction: 0.4} # a contact takes the larger friction, so the feet's own decides
    entities:
      robot:
        $entity
    sensors:
      $why_feet
      feet:
        kind: clearance
        bodies: &feet $feet

  actions:
    joint_position:
      delay_s: [0, 0.04] # as on a real robot; `unilab identify` measures yours
      params:
        scale: $scale
        joints: &driven $joints

  commands:
    $why_pace
    velocity:
      func: uniform_velocity
      resample_s: [2, 4]
      params: {forward: $forward, sideways: $sideways, yaw: $yaw, standing: 0.1}
    gait: {func: gait_clock, params: {frequency_hz: $frequency, rests_with: velocity}}

  observations:
    actor: # only what a real robot can measure
      terms:
        base_ang_vel: {noise: 0.2, bias: 0.02}
        projected_gravity: {noise: 0.05, bias: 0.02}
        joint_pos_rel: {noise: 0.01, params: {joints: *driven}}
        joint_vel: {noise: 1.5, params: {joints: *driven}}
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
    track_linear_velocity: {weight: $loose_weight, params: {std: $loose}}
    track_closely: {func: track_linear_velocity, weight: $close_weight, params: {std: $close}}
    track_angular_velocity: {weight: $turning, params: {std: $turning_std}}
    track_mean_velocity: {weight: 1.5, params: {std: $mean_std}}
    feet_gait:
      weight: $gait_weight
      params: {sensor: feet, phases: $phases, height: $lift, std: $lift_std}
    is_alive: {weight: 1.5}
    vertical_speed_l2: {weight: -1}
    roll_pitch_rate_l2: {weight: -0.03}
    flat_orientation_l2: {weight: -2}
    action_rate_l2: {weight: $jitter}
    joint_deviation_l2: {weight: -0.1}
    standing_motion_l2: {weight: -0.005}
    # too_fast: {func: my_terms.joint_speed_over, weight: -0.1, params: {limit: 10}}

  terminations:
    bad_orientation: {params: {limit_deg: 60}}
    root_height_below: {params: {height: $fallen}}

  events:
    reset_root_state_uniform: {mode: reset, params: {yaw: [-3.14, 3.14]}}
    reset_joints_by_offset: {mode: reset, params: {joints: *driven, position: [-0.1, 0.1]}}
    randomize_mass: {mode: reset, params: {mass: {scale: [0.85, 1.15]}}}
    randomize_friction:
      mode: reset
      params:
        bodies: *feet
        friction: {set: [0.4, 1.2], shared: true}
        torsion: {scale: $torsion, shared: true}
    randomize_pd_gains:
      mode: reset
      params: {joints: *driven, stiffness: {scale: [0.9, 1.1]}, damping: {scale: [0.8, 1.2]}}
    randomize_com: {mode: startup, params: {com: {add: $com}}}
    randomize_encoder_bias: {mode: startup, params: {joints: *driven, bias: {add: [-0.01, 0.01]}}}
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_s: [3, 6]
      params: {x: $push, y: $push}

eval:
  env:
    commands:
      velocity: {resample_s: [4, 8], params: {standing: 0}}
    events: {push: null}
  scores:
    velocity_error: {}
    yaw_rate_error: {}
    fall_rate: {params: {height: $fallen, limit_deg: 60}}
    foot_lift: {params: {sensor: feet}}

training: {max_env_steps: $steps}

tuning:
  ppo:
    algo: &on_policy
      actor_hidden: $hidden
      critic_hidden: $hidden
      initial_std: $std
      optimizer: muon
      symmetry: auto
      horizon: $horizon
      epochs: 3
      minibatches: 6
      gamma: $gamma
      lam: $lam
      target_kl: $kl
  appo:
    algo: *on_policy

camera: {follow: robot, target: $centre, distance: $distance, elevation_deg: -15}
