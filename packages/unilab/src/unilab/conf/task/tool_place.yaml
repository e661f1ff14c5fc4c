description: An arm picks up its env's own tool, one of 600, and holds it at a goal pose.

env:
  num_envs: 600
  episode_length_s: 4
  substeps: 8
  physics: {timestep_s: 0.005, integrator: implicitfast, cone: pyramidal}

  scene:
    ground: {} # the table
    entities:
      robot:
        source: "builtin:arm"
        joint_pos: {shoulder_lift: 0.2, elbow: 1.35, wrist_pitch: 1.5916, ".*_finger": 0.045}
      tool: {}
    sensors:
      grip: {kind: contact_force, bodies: ".*_finger", against: tool}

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
        rotation_rad: 0.25
        rotation_weight: 0.4
        damping: 0.03
        redistribute: true
    gripper: # a target below zero is what squeezes
      func: joint_position
      params: {joints: ".*_finger", shared: true, centre: {".*_finger": 0.0125}, scale: 0.0325, clip: 1}

  commands:
    goal: # turned and tilted from how the tool lies
      func: pose_goal
      params:
        of: tool/grasp
        x: [0.35, 0.45]
        y: [-0.12, 0.12]
        z: [0.15, 0.25]
        tilt_deg: 45
        from_present: true
        distance: 0.02
        angle: 0.2617 # 15°
        seconds: 1

  observations:
    actor:
      terms:
        grasp_offset: {func: unilab.tasks.lift.grasp_offset}
        handle_direction: {func: unilab.tasks.lift.handle_direction}
        goal_offset:
          func: relative_position
          params: {of: goal, origin: tool/grasp, frame: robot/tcp, near: 0.04}
        turn_left: {func: unilab.tasks.place.turn_left}
        turn_left_finely: {func: unilab.tasks.place.turn_left, clip: [-0.4, 0.4]}
        gripper_pos: {func: site_pos_w, params: {site: tcp}}
        table_up: {func: relative_axis, params: {of: robot, axis: z, frame: robot/tcp}}
        joint_pos_rel: {params: {joints: ["wrist_.*", ".*_finger"]}}
        grip: {func: in_contact, params: {sensor: grip}}
        handle_size: {func: site_size, params: {entity: tool, site: grasp}}
        mass: {params: {entity: tool}}
        last_action: {clip: [-1, 1]}
    critic:
      extends: actor
      terms:
        joint_vel: {params: {joints: *hinges}}
        distances: {func: unilab.tasks.lift.distances}

  rewards:
    reach: {func: unilab.tasks.lift.reach, weight: 2}
    align: {func: unilab.tasks.lift.align, weight: 1}
    close_when_near: {func: unilab.tasks.lift.close_when_near, weight: 1}
    leaning: {func: unilab.tasks.place.leaning, weight: -4, params: {held: grip}}
    holding: {weight: 1, params: {sensor: grip}}
    lifting: {weight: 4, params: {of: tool/grasp, height: 0.12, held: grip}}
    approach_goal: {func: near_goal, weight: 2, params: {measure: position, std: 0.2, held: grip}}
    settle_at_goal: {func: near_goal, weight: 2, params: {measure: position, std: 0.04, held: grip}}
    turned: {func: unilab.tasks.place.turned, weight: 8, params: {held: grip}}
    settle_in_rotation: {func: near_goal, weight: 2, params: {measure: rotation, std: 0.5, held: grip}}
    at_goal: {weight: 2}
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
    success_rate: {func: goal_rate}

training: {max_env_steps: 5000000}

tuning:
  ppo:
    algo: &on_policy
      {optimizer: muon, horizon: 8, epochs: 4, gamma: 0.96, lam: 0.85, entropy_weight: 0.004, target_kl: 0.03}
  appo:
    algo: *on_policy

camera: {target: [0.42, 0, 0.16], distance: 0.85, azimuth_deg: 150, elevation_deg: -22}
