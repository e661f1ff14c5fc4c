# unilab train task=examples/drawer.yaml
description: An arm pulls a drawer open by its handle. The cabinet stands elsewhere each time.

env:
  num_envs: 512
  episode_length_s: 3
  substeps: 8
  physics: {timestep_s: 0.005, integrator: implicitfast, cone: pyramidal}

  scene:
    ground: {}
    entities:
      robot:
        source: "builtin:arm"
        joint_pos: {shoulder_lift: 0.2, elbow: 1.35, wrist_pitch: 1.5916, ".*_finger": 0.045}
      cabinet:
        base: mocap
        pos: [0.7, 0, 0.13]
        parts:
          top: {shape: box, size: [0.24, 0.3, 0.02], rgba: &wood [0.55, 0.38, 0.24, 1]}
          left: {shape: box, size: [0.24, 0.02, 0.12], pos: [0, 0.14, -0.07], rgba: *wood}
          right: {shape: box, size: [0.24, 0.02, 0.12], pos: [0, -0.14, -0.07], rgba: *wood}
          drawer:
            shape: bin
            size: [0.22, 0.24, 0.09]
            pos: [0, 0, -0.06]
            rgba: [0.85, 0.72, 0.52, 1]
            joint: {kind: slide, axis: [-1, 0, 0], range: [0, 0.18], damping: 10, friction: 2}
          stem: {shape: box, size: [0.06, 0.012, 0.012], parent: drawer, pos: [-0.145, 0, 0]}
          handle: {shape: box, size: [0.03, 0.03, 0.03], parent: drawer, pos: [-0.19, 0, 0]}
        sites:
          grasp: {body: handle, quat: [0, 1, 0, 0]} # z points down, as the gripper's will
    sensors:
      grip: {kind: contact_force, bodies: ".*_finger", against: cabinet}

  actions:
    arm:
      func: differential_ik
      params:
        joints: &hinges ["shoulder_.*", elbow, "wrist_.*"]
        site: tcp
        translation_m: 0.025
        keep_z_along: [0, 0, -1]
    gripper:
      func: joint_position
      params: {joints: ".*_finger", shared: true, centre: {".*_finger": 0.0125}, scale: 0.0325, clip: 1}

  observations:
    actor:
      terms:
        handle: {func: relative_position, params: {of: cabinet/grasp, frame: robot/tcp, near: 0.03}}
        turn_to_align: {params: {of: cabinet/grasp, frame: robot/tcp, symmetry: {z: 2}}}
        opened: {func: joint_pos_rel, params: {entity: cabinet}}
        fingers: {func: joint_pos_rel, params: {joints: ".*_finger"}}
        last_action: {clip: [-1, 1]}

  rewards:
    approach: {func: reaching, weight: 2, params: {of: robot/tcp, to: cabinet/grasp, std: 0.3}}
    arrive: {func: reaching, weight: 1, params: {of: robot/tcp, to: cabinet/grasp, std: 0.03}}
    aligning: {weight: 1, params: {of: cabinet/grasp, to: robot/tcp, symmetry: {z: 2}}}
    closing_near: {weight: 0.5, params: {of: robot/tcp, to: cabinet/grasp, distance: 0.025}}
    holding: {weight: 1, params: {sensor: grip}}
    open: {func: joints_near, weight: 6, params: {entity: cabinet, target: 0.17, std: 0.2}}
    action_l2: {weight: -0.03} # or the gripper's number drifts too far to try closing
    action_rate_l2: {weight: -0.02}

  events:
    reset_joints_by_offset: {mode: reset, params: {joints: *hinges, position: [-0.05, 0.05]}}
    reset_root_state_uniform:
      mode: reset
      params: {entity: cabinet, x: [-0.03, 0.05], y: [-0.1, 0.1], yaw: [-0.3, 0.3]}

eval:
  scores:
    success_rate: {func: joints_within_rate, params: {entity: cabinet, range: [0.15, 0.2]}}

training: {max_env_steps: 1000000}
algo: {optimizer: muon, horizon: 8, gamma: 0.95, lam: 0.85}
camera: {target: [0.5, 0, 0.12], distance: 0.9, azimuth_deg: 60, elevation_deg: -25}
