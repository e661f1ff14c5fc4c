# Written by `unilab init`. Each "Guessed" marks what to check against your robot.
description: $description

env:
  num_envs: 256
  episode_length_s: 6
  substeps: 4
  physics: $physics

  scene:
    entities:
      robot:
        $entity

  commands:
    goals: # where the tips would be in a random pose, so that each can be reached
      func: unilab.tasks.reach.ReachableGoals
      resample_s: [1, 2]
      params:
        $why_tips
        tips:
          $tips
        joints: &driven $joints
        angle: 0.8
        distance: $travel
        above: $above
        marker_radius: $close

  actions:
    $actions

  observations:
    actor:
      terms:
        joint_pos_rel: {noise: 0.005, params: {joints: *driven}}
        goals: {func: generated_commands, params: {command: goals}}
        goal_offsets: {func: unilab.tasks.reach.goal_offsets}
        last_action: {}
    critic:
      extends: actor
      terms:
        joint_vel: {params: {joints: *driven}}

  rewards:
    approach: {func: unilab.tasks.reach.near_goals, weight: 2, params: {std: $loose}}
    arrive: {func: unilab.tasks.reach.near_goals, weight: 1, params: {std: $close}}
    action_rate_l2: {weight: -0.01}
    # too_fast: {func: my_terms.joint_speed_over, weight: -0.1, params: {limit: 3}}

  events:
    randomize_mass: {mode: reset, params: {mass: {scale: [0.9, 1.1]}}}

eval:
  env: # one goal an episode
    episode_length_s: 2
    commands:
      goals: {resample_s: null}
  scores:
    goal_distance: {func: unilab.tasks.reach.GoalDistance}
    goals_reached: {func: unilab.tasks.reach.GoalsReached, params: {distance: 0.02}}

training: {max_env_steps: 1000000}

tuning:
  ppo:
    algo: &on_policy {initial_std: 0.5, horizon: 12, epochs: 4, gamma: 0.9, lam: 0.8, entropy_weight: 0}
  appo:
    algo: *on_policy

camera: {target: $centre, distance: $distance, elevation_deg: -20}
