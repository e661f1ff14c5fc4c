<!--
  A Unitree Go2 made of primitives, with the real robot's names, lengths, masses and limits (15.2 kg).
  Its parts collide with the ground and with other entities, but not with each other.
-->
<mujoco model="go2">
  <compiler angle="radian"/>

  <default>
    <joint axis="0 1 0" damping="0.1" armature="0.01" frictionloss="0.2"/>
    <geom contype="0" conaffinity="1" friction="0.6" rgba="0.72 0.74 0.79 1"/>
    <motor ctrlrange="-23.7 23.7"/>
    <default class="hip">
      <joint axis="1 0 0" range="-1.0472 1.0472"/>
    </default>
    <default class="front_thigh">
      <joint range="-1.5708 3.4907"/>
    </default>
    <default class="rear_thigh">
      <joint range="-0.5236 4.5379"/>
    </default>
    <default class="motor">
      <geom type="cylinder" size="0.046" conaffinity="0" rgba="0.25 0.26 0.29 1"/>
    </default>
    <default class="thigh">
      <geom type="capsule" fromto="0 0 0 0 0 -0.205" size="0.02"/>
    </default>
    <default class="calf">
      <joint range="-2.7227 -0.83776"/>
      <geom type="capsule" fromto="0 0 0 0.01 0 -0.18" size="0.012" rgba="0.25 0.26 0.29 1"/>
      <motor ctrlrange="-45.43 45.43"/>
    </default>
    <!-- The foot's priority makes its friction the contact's, whatever it stands on. -->
    <default class="foot">
      <geom pos="-0.002 0 -0.213" size="0.022" priority="1" friction="0.8" rgba="0.08 0.08 0.08 1"/>
    </default>
  </default>

  <worldbody>
    <body name="base_link" pos="0 0 0.445">
      <inertial mass="6.921" pos="0.0211 0 -0.0054"
        fullinertia="0.02448 0.098077 0.107 0.000122 0.001485 -0.000031"/>
      <freejoint/>
      <geom name="trunk" type="box" size="0.188 0.047 0.057"/>
      <geom name="head" type="capsule" fromto="0.19 0 0.005 0.28 0 0.005" size="0.05"/>
      <geom name="lidar" pos="0.293 0 -0.06" size="0.04" rgba="0.25 0.26 0.29 1"/>
      <site name="imu" pos="-0.0256 0 0.0423"/>

      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial mass="0.678" pos="-0.0054 0.0019 -0.0001"
          fullinertia="0.00048 0.000884 0.000596 -0.000003 0.000001 -0.000001"/>
        <joint name="FL_hip_joint" class="hip"/>
        <geom class="motor" fromto="0 0.055 0 0 0.1 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial mass="1.152" pos="-0.0037 -0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 0.000087 -0.000289 0.000808"/>
          <joint name="FL_thigh_joint" class="front_thigh"/>
          <geom class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial mass="0.2414" pos="0.0063 -0.0006 -0.1414"
              fullinertia="0.001464 0.00149 0.000053 0 0.000006 0.000012"/>
            <joint name="FL_calf_joint" class="calf"/>
            <geom class="calf"/>
            <geom name="FL" class="foot"/>
            <body name="FL_foot" pos="0 0 -0.213"/>
          </body>
        </body>
      </body>

      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial mass="0.678" pos="-0.0054 -0.0019 -0.0001"
          fullinertia="0.00048 0.000884 0.000596 0.000003 0.000001 0.000001"/>
        <joint name="FR_hip_joint" class="hip"/>
        <geom class="motor" fromto="0 -0.055 0 0 -0.1 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.152" pos="-0.0037 0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 -0.000087 -0.000289 -0.000808"/>
          <joint name="FR_thigh_joint" class="front_thigh"/>
          <geom class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial mass="0.2414" pos="0.0063 0.0006 -0.1414"
              fullinertia="0.001464 0.00149 0.000053 0 0.000006 -0.000012"/>
            <joint name="FR_calf_joint" class="calf"/>
            <geom class="calf"/>
            <geom name="FR" class="foot"/>
            <body name="FR_foot" pos="0 0 -0.213"/>
          </body>
        </body>
      </body>

      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial mass="0.678" pos="0.0054 0.0019 -0.0001"
          fullinertia="0.00048 0.000884 0.000596 0.000003 -0.000001 -0.000001"/>
        <joint name="RL_hip_joint" class="hip"/>
        <geom class="motor" fromto="0 0.055 0 0 0.1 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial mass="1.152" pos="-0.0037 -0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 0.000087 -0.000289 0.000808"/>
          <joint name="RL_thigh_joint" class="rear_thigh"/>
          <geom class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial mass="0.2414" pos="0.0063 -0.0006 -0.1414"
              fullinertia="0.001464 0.00149 0.000053 0 0.000006 0.000012"/>
            <joint name="RL_calf_joint" class="calf"/>
            <geom class="calf"/>
            <geom name="RL" class="foot"/>
            <body name="RL_foot" pos="0 0 -0.213"/>
          </body>
        </body>
      </body>

      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial mass="0.678" pos="0.0054 -0.0019 -0.0001"
          fullinertia="0.00048 0.000884 0.000596 -0.000003 -0.000001 0.000001"/>
        <joint name="RR_hip_joint" class="hip"/>
        <geom class="motor" fromto="0 -0.055 0 0 -0.1 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.152" pos="-0.0037 0.0223 -0.0327"
            fullinertia="0.00584 0.0058 0.00103 -0.000087 -0.000289 -0.000808"/>
          <joint name="RR_thigh_joint" class="rear_thigh"/>
          <geom class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial mass="0.2414" pos="0.0063 0.0006 -0.1414"
              fullinertia="0.001464 0.00149 0.000053 0 0.000006 -0.000012"/>
            <joint name="RR_calf_joint" class="calf"/>
            <geom class="calf"/>
            <geom name="RR" class="foot"/>
            <body name="RR_foot" pos="0 0 -0.213"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="FL_hip" joint="FL_hip_joint"/>
    <motor name="FL_thigh" joint="FL_thigh_joint"/>
    <motor name="FL_calf" joint="FL_calf_joint" class="calf"/>
    <motor name="FR_hip" joint="FR_hip_joint"/>
    <motor name="FR_thigh" joint="FR_thigh_joint"/>
    <motor name="FR_calf" joint="FR_calf_joint" class="calf"/>
    <motor name="RL_hip" joint="RL_hip_joint"/>
    <motor name="RL_thigh" joint="RL_thigh_joint"/>
    <motor name="RL_calf" joint="RL_calf_joint" class="calf"/>
    <motor name="RR_hip" joint="RR_hip_joint"/>
    <motor name="RR_thigh" joint="RR_thigh_joint"/>
    <motor name="RR_calf" joint="RR_calf_joint" class="calf"/>
  </actuator>
</mujoco>
