description: A 16-joint hand turns its env's own object, one of 600, about the vertical.

env:
  num_envs: 600
  episode_length_s: 10
  substeps: 5
  # With pyramidal cones the fingertips sink a centimetre into the object.
  physics: {timestep_s: 0.01, integrator: implicitfast, cone: elliptic, impratio: 1, noslip_iterations: 0}

  scene:
    entities:
      robot:
        source: "builtin:allegro"
        quat: [0.454519, 0.541675, -0.541675, 0.454519] # palm up, fingers 10° down
        joint_pos: {".fj1": 0.3, ".fj2": 1, ".fj3": 0.8, thj0: 1, thj1: 0.5, thj2: 0.45, thj3: 0.6}
        actuators:
          fingers: {joints: ".*", stiffness: 3, damping: 0.1, effort_limit: 0.7}
      object: {pos: [0, -0.01, 0.055]}

  fixed_model_variants:
    entity: object
    generate: {kind: objects, count: 600, seed: 0}

  actions:
    joint_position:
      params:
        centre: {".fj2": 1.2, ".fj3": 0.9, thj2: 0.9, thj3: 0.7} # closed around the object
        scale: 0.6
        clip: 1
        within_limits: true
        smoothing: 0.5

  commands:
    gait: {func: gait_clock, params: {frequency_hz: 1.5}}

  observations:
    actor:
      terms:
        joint_pos_rel: {}
        joint_target_error: {}
        object_pos: {func: root_pos_w, params: {entity: object}}
        object_up: {func: root_up_w, params: {entity: object}}
        object_vel: {func: root_vel_w, params: {entity: object}}
        gait: {func: generated_commands, params: {command: gait}}
    critic:
      extends: actor
      terms:
        joint_vel: {}

  rewards:
    spin: {func: unilab.tasks.turn.Spin, weight: 1, params: {clip: [-2, 1.2]}}
    off_centre: {func: unilab.tasks.turn.off_centre, weight: -10}
    tilt: {func: unilab.tasks.turn.tilt, weight: -5}
    action_rate_l2: {weight: -0.005}
    is_terminated: {weight: -4}

  terminations:
    strayed: {func: root_strayed, params: {entity: object, distance: 0.09}}
    dropped: {func: root_height_below, params: {entity: object, height: -0.005}}
    toppled: {func: bad_orientation, params: {entity: object, limit_deg: 60}}

  events:
    reset_joints_by_offset: {mode: reset, params: {position: [-0.05, 0.05]}}
    reset_root_state_uniform:
      mode: reset
      params: {entity: object, x: [-0.005, 0.005], y: [-0.005, 0.005], yaw: [-3.14, 3.14]}

eval:
  episodes: 600
  env: {episode_length_s: 10}
  scores:
    success_rate: {func: unilab.tasks.turn.FullTurn, params: {floor: -0.005}}
    turns: {func: unilab.tasks.turn.Turns}

training: {max_env_steps: 1500000}

tuning:
  ppo:
    algo: &on_policy
      {optimizer: muon, horizon: 8, initial_std: 0.7, gamma: 0.95, target_kl: 0.03, entropy_weight: 0.001}
  appo:
    algo: *on_policy

camera: {target: [0, 0, 0.03], distance: 0.36, azimuth_deg: 120, elevation_deg: -40}
