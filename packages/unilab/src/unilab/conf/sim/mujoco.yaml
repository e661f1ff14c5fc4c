name: mujoco
options: {}
