<mujoco model="cartpole">
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="rail" pos="0 0 1">
      <geom type="capsule" fromto="-2.2 0 0 2.2 0 0" size="0.015" rgba="0.3 0.3 0.35 1"/>
      <body name="cart">
        <joint name="slider" type="slide" axis="1 0 0" range="-2 2" damping="0.05"/>
        <geom type="box" size="0.15 0.08 0.06" mass="1" rgba="0.2 0.4 0.8 1"/>
        <!-- At an angle of zero the pole stands upright. -->
        <body name="pole" pos="0 -0.1 0">
          <joint name="hinge" axis="0 1 0" damping="0.002"/>
          <geom type="capsule" fromto="0 0 0 0 0 0.8" size="0.025" mass="0.1" rgba="0.9 0.5 0.1 1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="slider" joint="slider" ctrlrange="-10 10"/>
  </actuator>
</mujoco>
