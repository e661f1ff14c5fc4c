description: A Unitree G1 follows a motion clip with its whole body.
defaults: [../robot/g1]

env:
  num_envs: 1024
  episode_length_s: 10
  substeps: 4
  physics: {timestep_s: 0.005, integrator: implicitfast, cone: pyramidal, impratio: 1}
  scene:
    ground: {}

  commands:
    motion:
      params:
        motion_file: ../../tasks/motions/g1_exercise.npz
        anchor: torso_link
        bodies:
          - pelvis
          - ".*_(hip_roll|knee|ankle_roll)_link"
          - ".*_(shoulder_roll|elbow|wrist_yaw)_link"
        joint_noise: 0.05
        rotation_noise: 0.03
        velocity_noise: 0.1

  actions:
    motion_joint_position:
      params:
        joints: &learned ".*(hip|knee|ankle|waist|shoulder|elbow).*" # the wrists just play the clip
        scale: 0.5
        lead_s: 0.05

  observations:
    actor:
      terms:
        motion: {func: generated_commands, params: {command: motion}}
        motion_anchor_pos_b: {noise: 0.02, clip: [-0.5, 0.5]}
        motion_anchor_ori_b: {noise: 0.02}
        motion_anchor_vel_b: {}
        base_lin_vel: {noise: 0.1}
        base_ang_vel: {noise: 0.2}
        projected_gravity: {noise: 0.05}
        motion_joint_error: {noise: 0.01, params: {joints: *learned}}
        joint_vel: {noise: 0.5, params: {joints: *learned}}
        last_action: {}
    critic:
      extends: actor
      terms:
        base_height: {}

  min_reward: 0 # so that falling never pays
  rewards:
    anchor_position: {func: track_motion, weight: 0.5, params: {quantity: anchor_position, std: 0.3}}
    anchor_rotation: {func: track_motion, weight: 0.5, params: {quantity: anchor_rotation, std: 0.4}}
    body_position: {func: track_motion, weight: 1.5, params: {quantity: body_position, std: 0.15}}
    body_rotation: {func: track_motion, weight: 1, params: {quantity: body_rotation, std: 0.4}}
    body_linear_velocity:
      {func: track_motion, weight: 1, params: {quantity: body_linear_velocity, std: 0.7}}
    body_angular_velocity:
      {func: track_motion, weight: 0.5, params: {quantity: body_angular_velocity, std: 3.14}}
    action_rate_l2: {weight: -0.05}
    joint_pos_limits: {weight: -2, params: {margin: 0}}

  terminations:
    motion_lost: {params: {bodies: [torso_link, ".*_(ankle_roll|wrist_yaw)_link"], height: 0.25}}
    motion_ended: {time_out: true}

  events:
    randomize_mass: {mode: startup, params: {mass: {scale: [0.9, 1.1]}}}
    randomize_friction:
      mode: startup
      params: {geoms: ".*_sole_.*", friction: {set: [0.6, 1.2], shared: true}}
    randomize_pd_gains:
      mode: startup
      params: {stiffness: {scale: [0.9, 1.1]}, damping: {scale: [0.8, 1.2]}}
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_s: [2, 5]
      params: {x: [-0.2, 0.2], y: [-0.2, 0.2]}

eval:
  episodes: 256
  env: # stated in full, so that an easier training does not make an easier test
    episode_length_s: 1800 # the clip's end comes first
    commands:
      motion:
        params: {from_start: true, joint_noise: 0.05, rotation_noise: 0.03, velocity_noise: 0.1}
    terminations:
      motion_lost: {params: {height: 0.25}}
    events: {push: null}
  scores:
    completion_rate: {}
    body_position_error: {}
    anchor_position_error: {}

training: {max_env_steps: 3500000}

tuning:
  ppo:
    algo: &on_policy
      actor_hidden: [128, 64]
      critic_hidden: [128, 64]
      initial_std: 0.4
      optimizer: muon
      horizon: 8
      epochs: 3
      minibatches: 6
      gamma: 0.97
      lam: 0.9
      target_kl: 0.03
      entropy_weight: 0.002
  appo:
    algo: *on_policy

camera: {follow: robot, target: [0, 0, 0.7], distance: 2.6, azimuth_deg: 150, elevation_deg: -10}
