description: A cart swings its pole up and balances it.

env:
  num_envs: 256
  episode_length_s: 5 # longer ones are mostly balancing, and teach too little swinging up
  substeps: 2
  physics: {timestep_s: 0.01, integrator: implicitfast}
  scene:
    entities:
      robot: {source: "builtin:cartpole"}

  actions:
    joint_torque: {params: {joints: slider, scale: 10, clip: 1}}

  observations:
    actor:
      terms:
        cart: {func: joint_pos_rel, params: {joints: slider}}
        pole: {func: joint_pos_sin_cos, params: {joints: hinge}}
        joint_vel: {}

  rewards:
    upright: {func: joint_cosine, weight: 1, params: {joints: hinge}}
    centred: {func: joint_deviation_l2, weight: -0.05, params: {joints: slider}}
    calm: {func: joint_vel_l2, weight: -0.003}
    action_l2: {weight: -0.01}

  events:
    reset_cart:
      func: reset_joints_by_offset
      mode: reset
      params: {joints: slider, position: [-0.5, 0.5]}
    reset_pole:
      func: reset_joints_by_offset
      mode: reset
      params: {joints: hinge, position: [-3.14, 3.14], velocity: [-0.5, 0.5]}

eval:
  env:
    episode_length_s: 10
    events:
      reset_pole: {params: {position: [3.04, 3.24]}} # hanging down
  scores:
    upright_share: {params: {joints: hinge}}

training: {max_env_steps: 800000}

tuning:
  ppo:
    algo: &on_policy {actor_hidden: [64, 64], critic_hidden: [64, 64], horizon: 32, gamma: 0.98}
  appo:
    algo: {<<: *on_policy, gamma: 0.99, target_kl: 0.01, entropy_weight: 0.01, cooldown: 0.6}
    max_env_steps: 1600000 # with less, or with PPO's gamma, some seeds swing up slowly
  sac:
    algo:
      actor_hidden: [64, 64]
      critic_hidden: [64, 64]
      gamma: 0.98
      batch_size: 256
      actor_every: 2
      replay_steps: 4096 # all of them: a buffer of balancing alone forgets how to swing up
    num_envs: 64
    max_env_steps: 150000

camera: {target: [0, 0, 1], distance: 4, azimuth_deg: 90, elevation_deg: -5}
