<mujoco model="hammer_0000">
  <asset>
    <mesh name="hammer_0000_handle" file="hammer_0000_handle.obj" />
    <mesh name="hammer_0000_head" file="hammer_0000_head.obj" />
  </asset>
  <worldbody>
    <body name="root">
      <freejoint name="root" />
      <geom name="handle" type="mesh" mesh="hammer_0000_handle" density="500.1977" friction="1.135129" rgba="0.7019896 0.7640524 0.1775608 1" />
      <geom name="head" type="mesh" mesh="hammer_0000_head" density="2500.989" friction="1.135129" rgba="0.62 0.65 0.69 1" />
      <site name="grasp" type="box" pos="0.06144244 0 0" size="0.08144244 0.0127835 0.0119266" group="4" />
    </body>
  </worldbody>
</mujoco>
