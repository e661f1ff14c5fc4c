# Three independent groups. The task comes last, so that it can tune the learner.
defaults:
  - algo: ppo
  - sim: mujoco
  - unilab_task@_global_: ???
  - _self_
