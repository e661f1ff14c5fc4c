description: An arm picks up its env's own tool, one of 600, and holds it at a goal.

env:
  num_envs: 600
  episode_length_s: 3
  substeps: 8
  physics: {timestep_s: 0.005, integrator: implicitfast, cone: pyramidal}

  scene:
    ground: {} # the table
    entities:
      robot:
        source: "builtin:arm"
        joint_pos: {shoulder_lift: 0.2, elbow: 1.35, wrist_pitch: 1.5916, ".*_finger": 0.045}
      tool: {}

  fixed_model_variants:
    entity: tool
    generate: {kind: tools, count: 600, seed: 0}

  actions:
    arm:
      func: differential_ik
      params:
        joints: &hinges ["shoulder_.*", elbow, "wrist_.*"]
        site: tcp
        translation_m: 0.025
        rotation_rad: 0.2
        keep_z_along: [0, 0, -1]
    gripper: # a target below zero is what squeezes
      func: joint_position
      params: {joints: ".*_finger", shared: true, centre: {".*_finger": 0.0125}, scale: 0.0325, clip: 1}

  commands:
    goal:
      func: uniform_position
      params: {x: [0.35, 0.55], y: [-0.15, 0.15], z: [0.15, 0.3]}

  observations:
    actor:
      terms:
        grasp_offset: {func: unilab.tasks.lift.grasp_offset}
        handle_direction: {func: unilab.tasks.lift.handle_direction}
        goal_offset: {func: unilab.tasks.lift.goal_offset}
        gripper_pos: {func: site_pos_w, params: {site: tcp}}
        joint_pos_rel: {params: {joints: [wrist_roll, ".*_finger"]}}
        handle_size: {func: site_size, params: {entity: tool, site: grasp}}
        mass: {params: {entity: tool}}
        last_action: {clip: [-1, 1]}
    critic:
      extends: actor
      terms:
        joint_vel: {params: {joints: *hinges}}
        tool_vel: {func: root_vel_w, params: {entity: tool}}
        distances: {func: unilab.tasks.lift.distances}

  rewards:
    reach: {func: unilab.tasks.lift.reach, weight: 2}
    align: {func: unilab.tasks.lift.align, weight: 0.5}
    close_when_near: {func: unilab.tasks.lift.close_when_near, weight: 1}
    hold: {func: unilab.tasks.lift.hold, weight: 1}
    lift: {func: unilab.tasks.lift.lift, weight: 2}
    approach_goal: {func: unilab.tasks.lift.approach_goal, weight: 3, params: {std: 0.2}}
    settle_at_goal: {func: unilab.tasks.lift.approach_goal, weight: 2, params: {std: 0.05}}
    wrist_wound: {func: joint_deviation_l2, weight: -0.05, params: {joints: wrist_roll}}
    action_rate_l2: {weight: -0.02}

  terminations:
    lost: {func: root_strayed, params: {entity: tool, distance: 1.5}}

  events:
    reset_joints_by_offset: {mode: reset, params: {joints: *hinges, position: [-0.05, 0.05]}}
    reset_at_rest: &on_the_table
      mode: reset
      params: {entity: tool, x: [0.35, 0.55], y: [-0.15, 0.15]}

eval:
  episodes: 1200
  env:
    episode_length_s: 6
    events: {reset_at_rest: *on_the_table}
  scores:
    success_rate: {func: unilab.tasks.lift.HeldAtGoal, params: {radius: 0.05, seconds: 1}}

training: {max_env_steps: 800000}

tuning:
  ppo:
    algo: &on_policy
      {optimizer: muon, horizon: 8, epochs: 4, gamma: 0.95, lam: 0.85, entropy_weight: 0.002}
  appo:
    algo: *on_policy

camera: {target: [0.42, 0, 0.16], distance: 0.85, azimuth_deg: 150, elevation_deg: -22}
