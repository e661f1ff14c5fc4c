# unilab train task=examples/history_encoder/walk.yaml
defaults: [go2_walk]
description: A Go2 walks with an encoder over its last five observations.

env:
  observations:
    history:
      terms:
        base_ang_vel: {noise: 0.2, history: 5}
        joint_pos_rel: {noise: 0.01, history: 5}
        last_action: {history: 5}

algo:
  actor:
    func: history_networks.HistoryEncoder
    groups: [actor, history]
    params: {sizes: [3, 12, 12]}
