<!--
  A six-hinge tabletop arm with a parallel gripper: 11 kg, 0.72 m from shoulder to wrist, 9 cm between open fingers.

  The base stands at the origin, on the plane z = 0. With every hinge at zero the arm points straight up.
  The site "tcp" lies between the fingertips: z points out of the hand, and the fingers slide along y.
  The motors carry the arm's own weight, within their torque limits.

  The base, links, palm and fingers touch any geom with MuJoCo's default masks, but never each other.
  Geoms of the class "trim" have mass and touch nothing.
-->
<mujoco model="arm">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>

  <asset>
    <material name="shell" rgba="0.92 0.92 0.9 1" specular="0.4"/>
    <material name="motor" rgba="0.2 0.22 0.26 1" specular="0.3"/>
    <material name="accent" rgba="0.95 0.5 0.12 1"/>
  </asset>

  <default>
    <default class="arm">
      <joint axis="0 1 0" actuatorgravcomp="true"/>
      <geom type="capsule" material="shell" contype="1" conaffinity="0"/>
      <position inheritrange="1"/>
      <default class="trim">
        <geom type="cylinder" material="motor" contype="0"/>
      </default>
      <default class="large">
        <joint armature="0.3" actuatorfrcrange="-90 90"/>
        <position kp="2000" kv="100"/>
      </default>
      <default class="small">
        <joint armature="0.05" actuatorfrcrange="-20 20"/>
        <position kp="300" kv="15"/>
      </default>
      <default class="finger">
        <joint type="slide" range="0 0.045" armature="0.3" damping="60" actuatorfrcrange="-70 70" solreflimit="0.01 1"/>
        <!-- Rubber pads: they resist twisting, and their friction overrides that of what they hold. -->
        <geom type="box" size="0.012 0.005 0.035" pos="0 0.005 0.035" mass="0.06" material="accent"
              priority="1" condim="4" friction="1.2 0.01" solref="0.01 1" solimp="0.95 0.99 0.001"/>
        <!-- A target below zero squeezes: 27 N on a handle 14 mm thick. -->
        <position kp="1000" inheritrange="0" ctrlrange="-0.02 0.045"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="base" childclass="arm">
      <geom type="cylinder" size="0.085 0.01" pos="0 0 0.01" mass="0.8" material="motor"/>
      <geom type="cylinder" size="0.06 0.04" pos="0 0 0.06" mass="1.7"/>
      <body name="shoulder" pos="0 0 0.18" gravcomp="1">
        <joint name="shoulder_pan" class="large" axis="0 0 1" range="-2.9 2.9"/>
        <geom class="trim" size="0.055 0.04" pos="0 0 -0.04" mass="0.8"/>
        <geom class="trim" size="0.058" fromto="0 -0.06 0 0 0.06 0" mass="1.6"/>
        <body name="upper_arm" gravcomp="1">
          <joint name="shoulder_lift" class="large" range="-1.8 1.8"/>
          <geom class="trim" size="0.04" fromto="0 -0.065 0 0 0.065 0" mass="0.1" material="accent"/>
          <geom size="0.042" fromto="0 0 0.03 0 0 0.36" mass="1.7"/>
          <body name="forearm" pos="0 0 0.38" gravcomp="1">
            <joint name="elbow" class="large" range="-2.7 2.7"/>
            <geom class="trim" size="0.048" fromto="0 -0.05 0 0 0.05 0" mass="1.1"/>
            <geom class="trim" size="0.033" fromto="0 -0.055 0 0 0.055 0" mass="0.1" material="accent"/>
            <geom size="0.033" fromto="0 0 0.02 0 0 0.33" mass="1"/>
            <body name="wrist" pos="0 0 0.34" gravcomp="1">
              <joint name="wrist_pitch" class="small" range="-2.1 2.1"/>
              <geom class="trim" size="0.037" fromto="0 -0.04 0 0 0.04 0" mass="0.5"/>
              <geom size="0.029" fromto="0 0 0.01 0 0 0.06" mass="0.2"/>
              <body name="flange" pos="0 0 0.07" gravcomp="1">
                <joint name="wrist_yaw" class="small" axis="1 0 0" range="-1.6 1.6"/>
                <geom class="trim" size="0.032" fromto="-0.036 0 0 0.036 0 0" mass="0.45"/>
                <geom size="0.027" fromto="0 0 0.01 0 0 0.04" mass="0.2"/>
                <body name="hand" pos="0 0 0.06" gravcomp="1">
                  <joint name="wrist_roll" class="small" axis="0 0 1" range="-3.1 3.1"/>
                  <geom class="trim" size="0.03 0.008" mass="0.2"/>
                  <geom name="palm" type="box" size="0.02 0.058 0.016" pos="0 0 0.024" mass="0.45"/>
                  <site name="tcp" pos="0 0 0.1" size="0.004" group="4"/>
                  <body name="left_finger" pos="0 0 0.04" gravcomp="1">
                    <joint name="left_finger" class="finger"/>
                    <geom name="left_pad" class="finger"/>
                  </body>
                  <body name="right_finger" pos="0 0 0.04" quat="0 0 0 1" gravcomp="1">
                    <joint name="right_finger" class="finger"/>
                    <geom name="right_pad" class="finger"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="shoulder_pan" joint="shoulder_pan" class="large"/>
    <position name="shoulder_lift" joint="shoulder_lift" class="large"/>
    <position name="elbow" joint="elbow" class="large"/>
    <position name="wrist_pitch" joint="wrist_pitch" class="small"/>
    <position name="wrist_yaw" joint="wrist_yaw" class="small"/>
    <position name="wrist_roll" joint="wrist_roll" class="small"/>
    <position name="left_finger" joint="left_finger" class="finger"/>
    <position name="right_finger" joint="right_finger" class="finger"/>
  </actuator>
</mujoco>
