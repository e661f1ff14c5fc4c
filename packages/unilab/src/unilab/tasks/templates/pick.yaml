# Written by `unilab init`. Each "Guessed" marks what to check against your robot.
description: $description

env:
  num_envs: 512
  episode_length_s: 4
  substeps: 10
  physics: $physics

  scene:
    ground: {} # the table
    entities:
      robot:
        $entity
      object:
        pos: $object_pos
        hard: true
        parts: {cube: {shape: box, size: $cube, rgba: [0.85, 0.2, 0.15, 1]}}
      bin:
        $why_bin
        base: mocap
        pos: $bin_pos
        parts: {bin: {shape: bin, size: $bin_size, rgba: [0.2, 0.45, 0.75, 1]}}
        sites:
          inside: {size: $bin_size}
          above: {pos: $above, size: $column} # down to the bin's floor
    sensors:
      $why_gripper
      grip: {kind: contact_force, against: object, bodies: $fingers}
      touch: {kind: touch, against: object}
  $why_objects
  $catalog
    $catalog_entity
    glob: $glob
    mesh: {scale: $scale}

  actions:
    arm:
      func: differential_ik
      params:
        joints: &arm $joints
        site: $site
        keep_z_along: [0, 0, -1]
        translation_m: $step
        rotation_weight: $lever
        damping: $damping
        redistribute: true
    $gripper

  observations:
    actor:
      terms:
        object_pos: {func: relative_position, params: {of: $handle, frame: &grip $grip, near: $near}}
        object_turn: {func: turn_to_align, params: {of: $handle, frame: *grip, symmetry: &symmetry $symmetry}}
        handle_size: $handle_size
        bin_pos: {func: relative_position, params: {of: bin/above, origin: $handle, frame: *grip}}
        gripper_pos: {func: relative_position, params: {of: *grip}}
        joint_pos_rel: {params: {joints: *arm}}
        opening: {func: joint_pos_rel, params: {joints: $gripper_joints}}
        last_action: {clip: [-1, 1]}
    critic:
      extends: actor
      terms:
        joint_vel: {params: {joints: *arm}}
        object_in_bin: {func: relative_position, params: {of: object, frame: bin, near: $near}}
        object_vel: {func: relative_velocity, params: {of: object}}
        touches: {params: {sensor: touch}}
        grip: {func: in_contact, params: {sensor: grip}}

  rewards: # each stage pays more than those that it ends
    approach: {func: reaching, weight: 1, params: {of: *grip, to: $handle, std: $far}}
    arrive: {func: reaching, weight: 0.5, params: {of: *grip, to: $handle, std: $near}}
    aligning: {weight: 0.3, params: {of: $handle, to: *grip, symmetry: *symmetry}}
    holding: {weight: 1, params: {sensor: grip}}
    lifting: {weight: 2, params: {of: object, start: $resting, height: $lift, held: grip}}
    carry: {func: reaching, weight: 3, params: {of: object, to: bin/above, std: $far, held: grip}}
    inside: {weight: 3, params: {of: object, region: bin/inside}}
    releasing: {weight: 5, params: {of: object, region: bin/above}}
    placing: {weight: 5, params: &placed {of: object, region: bin/inside, sensor: touch}}
    action_l2: {weight: -0.03} # or the gripper's number drifts too far to try letting go
    action_rate_l2: {weight: -0.02}

  terminations:
    lost: {func: root_strayed, params: {entity: object, distance: $reach}}

  events:
    reset_joints_by_offset: {mode: reset, params: {joints: *arm, position: [-0.05, 0.05]}}
    move_bin:
      func: reset_root_state_uniform
      mode: reset
      params: {entity: bin, x: $bin_x, y: $bin_y, yaw: [-0.8, 0.8]}
    reset_at_rest: {mode: reset, params: {entity: object}}
    $why_workspace
    scatter: {mode: reset, params: {entities: object, clear_of: bin, x: $x, y: $y}}
    $why_fingers
    finger_rotors: $rotors
    randomize_friction:
      mode: startup
      params: {entity: object, friction: {scale: [0.9, 1.1]}, torsion: {scale: [0.8, 1.2]}}

eval:
  env: {episode_length_s: 6}
  scores:
    success_rate: {func: placed_rate, params: *placed}

training: {max_env_steps: 3000000}

tuning:
  ppo:
    algo: &on_policy
      {optimizer: muon, horizon: 12, epochs: 4, gamma: 0.95, lam: 0.85, entropy_weight: 0.004}
  appo:
    algo: *on_policy

camera: {target: $centre, distance: $distance, azimuth_deg: $azimuth, elevation_deg: -25}
