defaults: [go2_course, {override /algo: distill}]
description: A Go2 crosses steps and gaps by a depth camera. Its teacher is a run of go2_course.

env:
  scene:
    ground:
      terrain: {stairs: {share: 3}, gaps: {gap: [0.1, 0.22], share: 3}}
    ray_sensors:
      camera: # on the nose, where Unitree mounts one
        pattern: pinhole
        resolution: [16, 8]
        pos: [0.33, 0, 0.04]
        rpy_deg: [0, 55, 0]
        fov_deg: [70, 58]
        range: [0.05, 1.5]
        noise_std: 0.01
        dropout: 0.01
        rate_hz: 25
        delay_s: [0, 0.04]
  observations:
    actor:
      terms:
        height_scan: null
    depth:
      terms:
        camera: {func: sensor, params: {name: camera}}

algo:
  actor:
    groups: [actor, depth]
    images: {depth: "${env.scene.ray_sensors.camera.resolution}"}

tuning:
  distill:
    algo:
      actor_hidden: [256, 128]
      memory: gru
      memory_units: 128
      horizon: 48 # from the nose to the hind feet
      minibatches: 32
    max_env_steps: 7000000
