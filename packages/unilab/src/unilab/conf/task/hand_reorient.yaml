description: A 16-joint hand turns a cube to one goal rotation after another.

env:
  num_envs: 2048
  episode_length_s: 15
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
      cube:
        pos: [0, -0.01, 0.055]
        hard: true
        parts:
          cube: {shape: box, size: 0.06, mass: 0.1}

  actions:
    joint_position:
      params:
        centre: {".fj2": 1.1, ".fj3": 0.8, thj2: 0.8, thj3: 0.7} # closed around the cube
        scale: 0.7
        clip: 1.3
        within_limits: true
        smoothing: 0.5

  commands:
    goal: # any rotation; its position only says where it is drawn
      func: pose_goal
      params:
        of: cube
        x: [0, 0]
        y: [0, 0]
        z: [0.15, 0.15]
        tilt_deg: 180
        distance: null
        angle: 0.4
        renew: true
        size: 0.07

  observations:
    actor:
      terms:
        joint_pos_rel: {}
        joint_target_error: {}
        cube_pos: {func: root_pos_w, params: {entity: cube}}
        cube_faces: {func: turn_to_align, params: {of: cube, frame: robot, symmetry: {x: 4, y: 4}}}
        cube_vel: {func: root_vel_w, params: {entity: cube}}
        goal_error: {}
    critic:
      extends: actor
      terms:
        joint_vel: {}

  rewards:
    goal_progress: {weight: 1, params: {measure: rotation}}
    goal_reached: {weight: 1}
    off_centre: {func: unilab.tasks.turn.off_centre, weight: -5, params: {entity: cube}}
    is_alive: {weight: 0.2}
    action_rate_l2: {weight: -0.002}
    is_terminated: {weight: -2}

  terminations:
    strayed: {func: root_strayed, params: {entity: cube, distance: 0.1}}
    dropped: {func: root_height_below, params: {entity: cube, height: -0.005}}

  events:
    reset_joints_by_offset: {mode: reset, params: {position: [-0.05, 0.05]}}
    reset_root_state_uniform:
      mode: reset
      params: {entity: cube, x: [-0.005, 0.005], y: [-0.005, 0.005], yaw: [-3.14, 3.14]}

eval:
  episodes: 256
  env: {episode_length_s: 30}
  scores:
    goals_in_a_row: {}
    success_rate: {func: goal_rate}

training: {max_env_steps: 12000000}

tuning:
  ppo:
    algo: &on_policy
      optimizer: muon
      actor_hidden: [224, 96]
      critic_hidden: [256, 128]
      horizon: 12
      epochs: 3
      initial_std: 0.7
      gamma: 0.97
      target_kl: 0.03
      entropy_weight: 0.002
  appo:
    algo: *on_policy

camera: {target: [0, 0, 0.06], distance: 0.42, azimuth_deg: 120, elevation_deg: -30}
