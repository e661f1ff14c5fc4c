description: A Unitree G1 humanoid walks at a commanded velocity.

defaults: [../robot/g1]

env:
  num_envs: 2048
  episode_length_s: 20
  substeps: 4
  physics: {timestep_s: 0.005, integrator: implicitfast, cone: pyramidal, impratio: 1}

  scene:
    ground: {}
    entities:
      robot:
        actuators: # Unitree's speed limits
          large: {no_load_speed: 20}
          medium: {no_load_speed: 32}
          linkage: {no_load_speed: 37}
          small: {no_load_speed: 37}
          wrist: {no_load_speed: 22}
    sensors:
      feet: {kind: clearance, bodies: [left_ankle_roll_link, right_ankle_roll_link]}
      soles: {kind: contact_force, bodies: [left_ankle_roll_link, right_ankle_roll_link]}

  actions:
    legs:
      func: joint_position
      delay_s: &late [0, 0.04]
      params: {joints: ".*_(hip|knee|ankle)_.*", scale: 0.4}
    waist: {func: joint_position, delay_s: *late, params: {joints: "waist_.*", scale: 0.3}}
    arms:
      func: joint_position
      delay_s: *late
      params: {joints: ".*_(shoulder|elbow|wrist)_.*", scale: 0.1}

  commands:
    velocity:
      func: uniform_velocity
      resample_s: [2, 5]
      params: {forward: [-0.5, 1], sideways: [-0.3, 0.3], yaw: [-0.8, 0.8], standing: 0.1}
    gait: {func: gait_clock, params: {frequency_hz: 1.5, rests_with: velocity}}

  observations:
    actor: # only what the real robot can measure
      terms:
        base_ang_vel: {noise: 0.2, bias: 0.02}
        projected_gravity: {noise: 0.05, bias: 0.02} # an IMU that is askew by a degree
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
    track_linear_velocity: {weight: 1.5, params: {std: 0.5}}
    track_closely: {func: track_linear_velocity, weight: 1, params: {std: 0.25}}
    track_angular_velocity: {weight: 1.5, params: {std: 0.8}}
    turn_closely: {func: track_angular_velocity, weight: 1, params: {std: 0.35}}
    feet_gait: {weight: 2.5, params: {sensor: feet, phases: [0, 0.5], height: 0.09, std: 0.065}}
    swing_load: {weight: -4, params: {sensor: soles, phases: [0, 0.5]}}
    is_alive: {weight: 1}
    vertical_speed_l2: {weight: -0.5}
    roll_pitch_rate_l2: {weight: -0.03}
    flat_orientation_l2: {weight: -3}
    action_rate_l2: {weight: -0.01}
    upper_body_pose:
      func: joint_deviation_l2
      weight: -1
      params: {joints: ["waist_.*", ".*_(shoulder|elbow|wrist)_.*"]}
    hip_pose: {func: joint_deviation_l2, weight: -0.5, params: {joints: ".*_hip_(roll|yaw)_joint"}}
    standing_motion_l2: {weight: -0.005}

  terminations:
    bad_orientation: {params: {limit_deg: 50}}
    root_height_below: {params: {height: 0.5}}

  events:
    reset_root_state_uniform: {mode: reset, params: {yaw: [-3.14, 3.14]}}
    reset_joints_by_offset: {mode: reset, params: {position: [-0.05, 0.05]}}
    randomize_mass: {mode: startup, params: {mass: {scale: [0.9, 1.1]}}}
    randomize_friction:
      mode: startup
      params: {geoms: ".*_sole_.*", friction: {set: [0.5, 1.2], shared: true}}
    randomize_pd_gains:
      mode: startup
      params: {stiffness: {scale: [0.9, 1.1]}, damping: {scale: [0.8, 1.2]}}
    randomize_com: {mode: startup, params: {com: {add: [-0.02, 0.02]}}}
    randomize_encoder_bias: {mode: startup, params: {bias: {add: [-0.01, 0.01]}}}
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_s: [4, 8]
      params: {x: [-0.3, 0.3], y: [-0.3, 0.3]}

eval:
  episodes: 256
  env: # stated in full, so that an easier training does not make an easier test
    episode_length_s: 20
    commands:
      velocity:
        resample_s: [4, 8]
        params: {forward: [-0.5, 1], sideways: [-0.3, 0.3], yaw: [-0.8, 0.8], standing: 0}
    events: {push: null}
  scores:
    velocity_error: {}
    yaw_rate_error: {}
    fall_rate: {params: {height: 0.5, limit_deg: 50}}
    foot_lift: {params: {sensor: feet}}
    alternating_steps: {params: {sensor: feet}}

training: {max_env_steps: 6000000}

tuning:
  ppo:
    algo: &on_policy
      actor_hidden: [128, 64]
      critic_hidden: [128, 64]
      initial_std: 0.5
      optimizer: muon
      symmetry: auto
      horizon: 4
      epochs: 3
      minibatches: 6
      gamma: 0.975
      lam: 0.9
      target_kl: 0.03
      entropy_weight: 0.001
  appo:
    algo: *on_policy

camera: {follow: robot, target: [0, 0, 0.7], distance: 2.8, elevation_deg: -10}
