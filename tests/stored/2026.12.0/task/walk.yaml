# Written by `unilab init`. Each "Guessed" marks what to check against your robot.
description: "pup walks at a commanded velocity."

env:
  num_envs: 512
  episode_length_s: 20
  substeps: 4
  physics: {timestep_s: 0.005, integrator: implicitfast, cone: pyramidal, impratio: 1}

  scene:
    ground: {friction: 0.4} # a contact takes the larger friction, so the feet's own decides
    entities:
      robot:
        source: "../pup.urdf"
        # Guessed executor: Vector, with the file's own collision shapes.
        fit_primitives: false
        # Guessed self_collision: Off, for speed: these legs seldom meet in a walk.
        self_collision: false
        # Guessed pose: Knees bent, feet under the centre of mass. The hips are 0.22 m high.
        pos: [0, 0, 0.245]
        joint_pos:
          front_left_roll: -0.05
          front_left_pitch: 0.865
          front_left_knee: -1.489
          front_right_roll: 0.05
          front_right_pitch: 0.865
          front_right_knee: -1.489
          rear_left_roll: -0.05
          rear_left_pitch: 0.865
          rear_left_knee: -1.489
          rear_right_roll: 0.05
          rear_right_pitch: 0.865
          rear_right_knee: -1.489
        # Guessed gains: The legs' stiffness is in proportion to weight times hip height. The file
        # gives no rotor inertia, so each `armature` is a guess too.
        actuators:
          group_1:
            joints: [
              front_left_roll, front_left_pitch, front_left_knee, front_right_roll,
              front_right_pitch, front_right_knee, rear_left_roll, rear_left_pitch,
              rear_left_knee, rear_right_roll, rear_right_pitch, rear_right_knee]
            stiffness: 9.3
            damping: 0.11
            armature: 0.0026
    sensors:
      # Guessed feet: front_left_foot, front_right_foot, rear_left_foot, rear_right_foot end the
      # lowest limbs. Taking x as forward, the first to step are front_left_foot,
      # rear_right_foot.
      feet:
        kind: clearance
        bodies: &feet [
          front_left_foot, front_right_foot, rear_left_foot, rear_right_foot]

  actions:
    joint_position:
      params:
        scale: 0.3
        joints: &driven [
          front_left_roll, front_left_pitch, front_left_knee, front_right_roll,
          front_right_pitch, front_right_knee, rear_left_roll, rear_left_pitch,
          rear_left_knee, rear_right_roll, rear_right_pitch, rear_right_knee]

  commands:
    # Guessed pace: Up to 0.84 m/s at 2.4 strides a second, as suits legs of this length.
    velocity:
      func: uniform_velocity
      resample_s: [2, 4]
      params: &speeds {forward: [-0.84, 0.84], sideways: [-0.42, 0.42], yaw: [-1, 1]}
    gait: {func: gait_clock, params: {frequency_hz: 2.4}}

  observations:
    actor: # only what a real robot can measure
      terms:
        base_ang_vel: {noise: 0.2}
        projected_gravity: {noise: 0.05}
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
    track_linear_velocity: {weight: 1.5, params: {std: 0.38}}
    track_closely: {func: track_linear_velocity, weight: 1.5, params: {std: 0.17}}
    track_angular_velocity: {weight: 1.25, params: {std: 0.35}}
    feet_gait:
      weight: 2.5
      params: {sensor: feet, phases: [0, 0.5, 0.5, 0], height: 0.057, std: 0.05}
    is_alive: {weight: 1.5}
    vertical_speed_l2: {weight: -1}
    roll_pitch_rate_l2: {weight: -0.03}
    flat_orientation_l2: {weight: -2}
    action_rate_l2: {weight: -0.02}
    joint_deviation_l2: {weight: -0.1}
    # too_fast: {func: my_terms.joint_speed_over, weight: -0.1, params: {limit: 10}}

  terminations:
    bad_orientation: {params: {limit_deg: 60}}
    root_height_below: {params: {height: 0.105}}

  events:
    reset_root_state_uniform: {mode: reset, params: {yaw: [-3.14, 3.14]}}
    reset_joints_by_offset: {mode: reset, params: {joints: *driven, position: [-0.1, 0.1]}}
    randomize_mass: {mode: reset, params: {mass: {scale: [0.85, 1.15]}}}
    randomize_friction:
      mode: reset
      params: {bodies: *feet, friction: {set: [0.4, 1.2], shared: true}}
    randomize_pd_gains:
      mode: reset
      params: {joints: *driven, stiffness: {scale: [0.9, 1.1]}, damping: {scale: [0.8, 1.2]}}
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_s: [3, 6]
      params: {x: [-0.42, 0.42], y: [-0.42, 0.42]}

eval:
  env:
    commands:
      velocity: {resample_s: [4, 8], params: *speeds}
    events: {push: null}
  scores:
    velocity_error: {}
    yaw_rate_error: {}
    fall_rate: {params: {height: 0.105, limit_deg: 60}}
    foot_lift: {params: {sensor: feet}}

training: {max_env_steps: 3000000}

tuning:
  ppo:
    algo: &on_policy
      actor_hidden: [64, 64]
      critic_hidden: [64, 64]
      initial_std: 0.5
      horizon: 12
      epochs: 2
      minibatches: 6
      gamma: 0.96
      lam: 0.85
      target_kl: 0.03
  appo:
    algo: *on_policy

camera: {follow: robot, target: [-0.04, 0, 0.15], distance: 1, elevation_deg: -15}
