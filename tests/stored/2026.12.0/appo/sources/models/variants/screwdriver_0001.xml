<mujoco model="screwdriver_0001">
  <asset>
    <mesh name="screwdriver_0001_handle" file="screwdriver_0001_handle.obj" />
    <mesh name="screwdriver_0001_head" file="screwdriver_0001_head.obj" />
  </asset>
  <worldbody>
    <body name="root">
      <freejoint name="root" />
      <geom name="handle" type="mesh" mesh="screwdriver_0001_handle" density="505.479" friction="0.8167499" rgba="0.2466373 0.6573846 0.8455186 1" />
      <geom name="head" type="mesh" mesh="screwdriver_0001_head" density="2527.395" friction="0.8167499" rgba="0.62 0.65 0.69 1" />
      <site name="grasp" type="box" pos="0.02755654 0 0" size="0.04755654 0.01684779 0.01446422" group="4" />
    </body>
  </worldbody>
</mujoco>
