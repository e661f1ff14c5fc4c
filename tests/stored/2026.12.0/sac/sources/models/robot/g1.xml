<!--
  A Unitree G1 of 29 joints made of capsules and spheres, with the real robot's names, lengths, masses
  and limits (33.3 kg). Unitree's file gives no rotor inertia; the armatures here are estimates.

  Every part but the trim collides with the ground and with other entities (conaffinity bit 1). Within
  the robot, contype says what a part is, and conaffinity which of those it meets:

     2  left thigh, shin and instep   met by the right thigh, shin and instep
     4  chest and head                met by both arms
     8  pelvis, hips and thighs       met by both forearms and hands
    16  left arm                      met by the right arm

  For ground contact only, set every geom's contype to 0 before compiling:
    for geom in spec.geoms: geom.contype = 0
  A floor added to this file itself takes its defaults, so it needs contype 1.
-->
<mujoco model="g1">
  <compiler angle="radian"/>

  <asset>
    <material name="shell" rgba="0.72 0.74 0.79 1"/>
    <material name="dark" rgba="0.2 0.21 0.24 1"/>
  </asset>

  <default>
    <joint axis="0 1 0"/>
    <geom type="capsule" contype="0" conaffinity="1" friction="0.6" material="shell"/>
    <site size="0.01" group="4"/>

    <!-- Motors. A linkage joint is driven by two small motors. -->
    <default class="large">
      <joint armature="0.0251"/>
      <motor ctrlrange="-139 139"/>
    </default>
    <default class="medium">
      <joint armature="0.0102"/>
      <motor ctrlrange="-88 88"/>
    </default>
    <default class="linkage">
      <joint armature="0.0072"/>
      <motor ctrlrange="-50 50"/>
    </default>
    <default class="small">
      <joint armature="0.0036"/>
      <motor ctrlrange="-25 25"/>
    </default>
    <default class="wrist">
      <joint armature="0.0043"/>
      <motor ctrlrange="-5 5"/>
    </default>

    <default class="left_leg">
      <geom contype="2"/>
    </default>
    <default class="right_leg">
      <geom conaffinity="3"/>
    </default>
    <default class="chest">
      <geom contype="4"/>
    </default>
    <default class="waist">
      <geom contype="8"/>
    </default>
    <default class="left_arm">
      <geom contype="16" conaffinity="13"/>
    </default>
    <default class="right_arm">
      <geom conaffinity="29"/>
    </default>
    <!-- A foot stands on the four ends of two rails, whose priority makes their friction the contact's. -->
    <default class="sole">
      <geom size="0.01" priority="1" friction="0.8" material="dark"/>
    </default>
    <default class="trim">
      <geom conaffinity="0" material="dark"/>
    </default>
  </default>

  <worldbody>
    <body name="pelvis" pos="0 0 0.793">
      <inertial mass="3.813" pos="0 0 -0.0761"
        fullinertia="0.010549 0.009309 0.007918 0 0.000002 0"/>
      <freejoint name="floating_base_joint"/>
      <geom name="pelvis" class="waist" type="sphere" pos="0 0 -0.082" size="0.066"/>
      <geom class="trim" fromto="0 0 -0.03 0 0 0.05" size="0.04"/>
      <site name="imu_in_pelvis" pos="0.04525 0 -0.08339"/>

      <body name="left_hip_pitch_link" pos="0 0.064452 -0.1027">
        <inertial mass="1.35" pos="0.0027 0.0478 -0.0261"
          fullinertia="0.001811 0.001419 0.001281 0.000037 -0.000034 0.000171"/>
        <joint name="left_hip_pitch_joint" class="medium" range="-2.5307 2.8798"/>
        <geom class="trim" fromto="0 -0.02 0 0 0.06 -0.025" size="0.04"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.030465" euler="0 -0.1749 0">
          <inertial mass="1.52" pos="0.0298 -0.001 -0.0879"
            fullinertia="0.002377 0.002412 0.00166 -0.000004 -0.000391 0.000018"/>
          <joint name="left_hip_roll_joint" class="large" axis="1 0 0" range="-0.5236 2.9671"/>
          <geom name="left_hip" class="waist" fromto="0.03 0 -0.005 0.027 0 -0.09" size="0.046"/>
          <body name="left_hip_yaw_link" pos="0.025001 0 -0.12412">
            <inertial mass="1.702" pos="-0.0577 -0.011 -0.1508"
              fullinertia="0.005777 0.007612 0.003149 -0.000541 -0.002395 -0.000707"/>
            <joint name="left_hip_yaw_joint" class="medium" axis="0 0 1" range="-2.7576 2.7576"/>
            <geom name="left_thigh" class="left_leg" fromto="0 0 -0.02 -0.075 -0.003 -0.172" size="0.044" contype="10"/>
            <body name="left_knee_link" pos="-0.078273 0.002149 -0.17734" euler="0 0.1749 0">
              <inertial mass="1.932" pos="0.0055 0.004 -0.1207"
                fullinertia="0.011329 0.011277 0.001517 0.000048 -0.000045 -0.000715"/>
              <joint name="left_knee_joint" class="large" range="-0.087267 2.8798"/>
              <geom name="left_shin" class="left_leg" fromto="0.014 0 -0.01 0.01 0 -0.26" size="0.035"/>
              <body name="left_ankle_pitch_link" pos="0 -0.000094 -0.30001">
                <inertial mass="0.074" pos="-0.0073 0 0.0111"
                  fullinertia="0.0000084 0.0000189 0.0000126 0 -0.0000029 0"/>
                <joint name="left_ankle_pitch_joint" class="linkage" range="-0.87267 0.5236"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.017558">
                  <inertial mass="0.608" pos="0.0265 0 -0.0164"
                    fullinertia="0.0002231 0.0016161 0.0016667 0.0000002 0.0000891 -0.0000001"/>
                  <joint name="left_ankle_roll_joint" class="linkage" axis="1 0 0" range="-0.2618 0.2618"/>
                  <geom name="left_instep" class="left_leg" fromto="-0.03 0 0 0.1 0 -0.004" size="0.026" material="dark"/>
                  <geom name="left_sole_inner" class="sole" fromto="-0.05 -0.025 -0.025 0.12 -0.03 -0.025"/>
                  <geom name="left_sole_outer" class="sole" fromto="-0.05 0.025 -0.025 0.12 0.03 -0.025"/>
                  <site name="left_foot" pos="0.035 0 -0.035"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="right_hip_pitch_link" pos="0 -0.064452 -0.1027">
        <inertial mass="1.35" pos="0.0027 -0.0478 -0.0261"
          fullinertia="0.001811 0.001419 0.001281 -0.000037 -0.000034 -0.000171"/>
        <joint name="right_hip_pitch_joint" class="medium" range="-2.5307 2.8798"/>
        <geom class="trim" fromto="0 0.02 0 0 -0.06 -0.025" size="0.04"/>
        <body name="right_hip_roll_link" pos="0 -0.052 -0.030465" euler="0 -0.1749 0">
          <inertial mass="1.52" pos="0.0298 0.001 -0.0879"
            fullinertia="0.002377 0.002412 0.00166 0.000004 -0.000391 -0.000018"/>
          <joint name="right_hip_roll_joint" class="large" axis="1 0 0" range="-2.9671 0.5236"/>
          <geom name="right_hip" class="waist" fromto="0.03 0 -0.005 0.027 0 -0.09" size="0.046"/>
          <body name="right_hip_yaw_link" pos="0.025001 0 -0.12412">
            <inertial mass="1.702" pos="-0.0577 0.011 -0.1508"
              fullinertia="0.005777 0.007612 0.003149 0.000541 -0.002395 0.000707"/>
            <joint name="right_hip_yaw_joint" class="medium" axis="0 0 1" range="-2.7576 2.7576"/>
            <geom name="right_thigh" class="right_leg" fromto="0 0 -0.02 -0.075 0.003 -0.172" size="0.044" contype="8"/>
            <body name="right_knee_link" pos="-0.078273 -0.002149 -0.17734" euler="0 0.1749 0">
              <inertial mass="1.932" pos="0.0055 -0.004 -0.1207"
                fullinertia="0.011329 0.011277 0.001517 -0.000048 0.000045 0.000715"/>
              <joint name="right_knee_joint" class="large" range="-0.087267 2.8798"/>
              <geom name="right_shin" class="right_leg" fromto="0.014 0 -0.01 0.01 0 -0.26" size="0.035"/>
              <body name="right_ankle_pitch_link" pos="0 0.000094 -0.30001">
                <inertial mass="0.074" pos="-0.0073 0 0.0111"
                  fullinertia="0.0000084 0.0000189 0.0000126 0 -0.0000029 0"/>
                <joint name="right_ankle_pitch_joint" class="linkage" range="-0.87267 0.5236"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.017558">
                  <inertial mass="0.608" pos="0.0265 0 -0.0164"
                    fullinertia="0.0002231 0.0016161 0.0016667 -0.0000002 0.0000891 0.0000001"/>
                  <joint name="right_ankle_roll_joint" class="linkage" axis="1 0 0" range="-0.2618 0.2618"/>
                  <geom name="right_instep" class="right_leg" fromto="-0.03 0 0 0.1 0 -0.004" size="0.026" material="dark"/>
                  <geom name="right_sole_inner" class="sole" fromto="-0.05 0.025 -0.025 0.12 0.03 -0.025"/>
                  <geom name="right_sole_outer" class="sole" fromto="-0.05 -0.025 -0.025 0.12 -0.03 -0.025"/>
                  <site name="right_foot" pos="0.035 0 -0.035"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="waist_yaw_link">
        <inertial mass="0.214" pos="0.0035 0.0002 0.018"
          fullinertia="0.0001067 0.0001042 0.0001625 0.0000027 -0.0000076 -0.0000002"/>
        <joint name="waist_yaw_joint" class="medium" axis="0 0 1" range="-2.618 2.618"/>
        <body name="waist_roll_link" pos="-0.003964 0 0.044">
          <inertial mass="0.086" pos="0 0 0"
            fullinertia="0.000007079 0.000006339 0.000008245 0 0 0"/>
          <joint name="waist_roll_joint" class="linkage" axis="1 0 0" range="-0.52 0.52"/>
          <body name="torso_link">
            <inertial mass="7.818" pos="0.002 0.0003 0.1846"
              fullinertia="0.1217 0.10983 0.02752 0.00003 -0.00374 -0.00002"/>
            <joint name="waist_pitch_joint" class="linkage" range="-0.52 0.52"/>
            <geom name="left_chest" class="chest" fromto="0.005 0.025 0.07 0.008 0.036 0.24" size="0.066"/>
            <geom name="right_chest" class="chest" fromto="0.005 -0.025 0.07 0.008 -0.036 0.24" size="0.066"/>
            <geom name="head" class="chest" fromto="0.016 0 0.39 0.01 0 0.43" size="0.057" material="dark"/>
            <geom class="trim" fromto="0.01 0 0.28 0.01 0 0.36" size="0.03"/>
            <site name="imu_in_torso" pos="-0.03959 -0.00224 0.14792"/>

            <body name="left_shoulder_pitch_link" pos="0.003956 0.10022 0.24778" euler="0.27931 0 -0.0002">
              <inertial mass="0.718" pos="0 0.0359 -0.0116"
                fullinertia="0.0004291 0.000453 0.000423 -0.0000092 0.0000064 0.0000226"/>
              <joint name="left_shoulder_pitch_joint" class="small" range="-3.0892 2.6704"/>
              <geom name="left_shoulder" type="sphere" pos="0 0.038 -0.01" size="0.04" material="dark"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.013831" euler="-0.27925 0 0">
                <inertial mass="0.643" pos="-0.0002 0.0073 -0.0632"
                  fullinertia="0.0006177 0.0006912 0.0003894 -0.000001 0.0000087 -0.0000053"/>
                <joint name="left_shoulder_roll_joint" class="small" axis="1 0 0" range="-1.5882 2.2515"/>
                <body name="left_shoulder_yaw_link" pos="0 0.00624 -0.1032">
                  <inertial mass="0.734" pos="0.0108 -0.0029 -0.072"
                    fullinertia="0.0009988 0.0010605 0.0004354 0.0000079 0.0001412 -0.0000286"/>
                  <joint name="left_shoulder_yaw_joint" class="small" axis="0 0 1" range="-2.618 2.618"/>
                  <geom name="left_upper_arm" class="left_arm" fromto="0 0 0.06 0.012 0 -0.08" size="0.031" conaffinity="5"/>
                  <body name="left_elbow_link" pos="0.015783 0 -0.080518">
                    <inertial mass="0.6" pos="0.065 0.0045 -0.0101"
                      fullinertia="0.0002891 0.0004152 0.0004197 0.0000653 0.0000172 -0.0000056"/>
                    <joint name="left_elbow_joint" class="small" range="-1.0472 2.0944"/>
                    <geom name="left_forearm" class="left_arm" fromto="0.01 0.002 -0.01 0.15 0.002 -0.01" size="0.029"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.001888 -0.01">
                      <inertial mass="0.0854" pos="0.0171 0.0005 0"
                        fullinertia="0.00004822 0.00003723 0.00005482 -0.00000425 0.00000001 0"/>
                      <joint name="left_wrist_roll_joint" class="small" axis="1 0 0" range="-1.97222 1.97222"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <inertial mass="0.484" pos="0.023 -0.0011 -0.0011"
                          fullinertia="0.0001658 0.0004295 0.0004295 -0.0000123 0.0000123 0.0000008"/>
                        <joint name="left_wrist_pitch_joint" class="wrist" range="-1.61443 1.61443"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <inertial mass="0.2546" pos="0.0708 0.0002 0.0016"
                            fullinertia="0.0001504 0.0006431 0.0005601 0.0000376 -0.000003 0.0000038"/>
                          <joint name="left_wrist_yaw_joint" class="wrist" axis="0 0 1" range="-1.61443 1.61443"/>
                          <geom name="left_hand" class="left_arm" fromto="0.02 0 0 0.135 -0.005 0.005" size="0.027" material="dark"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>

            <body name="right_shoulder_pitch_link" pos="0.003956 -0.10021 0.24778" euler="-0.27931 0 0.0002">
              <inertial mass="0.718" pos="0 -0.0359 -0.0116"
                fullinertia="0.0004291 0.000453 0.000423 0.0000092 0.0000064 -0.0000226"/>
              <joint name="right_shoulder_pitch_joint" class="small" range="-3.0892 2.6704"/>
              <geom name="right_shoulder" type="sphere" pos="0 -0.038 -0.01" size="0.04" material="dark"/>
              <body name="right_shoulder_roll_link" pos="0 -0.038 -0.013831" euler="0.27925 0 0">
                <inertial mass="0.643" pos="-0.0002 -0.0073 -0.0632"
                  fullinertia="0.0006177 0.0006912 0.0003894 0.000001 0.0000087 0.0000053"/>
                <joint name="right_shoulder_roll_joint" class="small" axis="1 0 0" range="-2.2515 1.5882"/>
                <body name="right_shoulder_yaw_link" pos="0 -0.00624 -0.1032">
                  <inertial mass="0.734" pos="0.0108 0.0029 -0.072"
                    fullinertia="0.0009988 0.0010605 0.0004354 -0.0000079 0.0001412 0.0000286"/>
                  <joint name="right_shoulder_yaw_joint" class="small" axis="0 0 1" range="-2.618 2.618"/>
                  <geom name="right_upper_arm" class="right_arm" fromto="0 0 0.06 0.012 0 -0.08" size="0.031" conaffinity="21"/>
                  <body name="right_elbow_link" pos="0.015783 0 -0.080518">
                    <inertial mass="0.6" pos="0.065 -0.0045 -0.0101"
                      fullinertia="0.0002891 0.0004152 0.0004197 -0.0000653 0.0000172 0.0000056"/>
                    <joint name="right_elbow_joint" class="small" range="-1.0472 2.0944"/>
                    <geom name="right_forearm" class="right_arm" fromto="0.01 -0.002 -0.01 0.15 -0.002 -0.01" size="0.029"/>
                    <body name="right_wrist_roll_link" pos="0.1 -0.001888 -0.01">
                      <inertial mass="0.0854" pos="0.0171 -0.0005 0"
                        fullinertia="0.00004822 0.00003723 0.00005482 0.00000425 0.00000001 0"/>
                      <joint name="right_wrist_roll_joint" class="small" axis="1 0 0" range="-1.97222 1.97222"/>
                      <body name="right_wrist_pitch_link" pos="0.038 0 0">
                        <inertial mass="0.484" pos="0.023 0.0011 -0.0011"
                          fullinertia="0.0001658 0.0004295 0.0004295 0.0000123 0.0000123 -0.0000008"/>
                        <joint name="right_wrist_pitch_joint" class="wrist" range="-1.61443 1.61443"/>
                        <body name="right_wrist_yaw_link" pos="0.046 0 0">
                          <inertial mass="0.2546" pos="0.0708 -0.0002 0.0016"
                            fullinertia="0.0001504 0.0006431 0.0005601 -0.0000376 -0.000003 -0.0000038"/>
                          <joint name="right_wrist_yaw_joint" class="wrist" axis="0 0 1" range="-1.61443 1.61443"/>
                          <geom name="right_hand" class="right_arm" fromto="0.02 0 0 0.135 0.005 0.005" size="0.027" material="dark"/>
                        </body>
                      </body>
                    </body>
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
    <motor name="left_hip_pitch_joint" joint="left_hip_pitch_joint" class="medium"/>
    <motor name="left_hip_roll_joint" joint="left_hip_roll_joint" class="large"/>
    <motor name="left_hip_yaw_joint" joint="left_hip_yaw_joint" class="medium"/>
    <motor name="left_knee_joint" joint="left_knee_joint" class="large"/>
    <motor name="left_ankle_pitch_joint" joint="left_ankle_pitch_joint" class="linkage"/>
    <motor name="left_ankle_roll_joint" joint="left_ankle_roll_joint" class="linkage"/>
    <motor name="right_hip_pitch_joint" joint="right_hip_pitch_joint" class="medium"/>
    <motor name="right_hip_roll_joint" joint="right_hip_roll_joint" class="large"/>
    <motor name="right_hip_yaw_joint" joint="right_hip_yaw_joint" class="medium"/>
    <motor name="right_knee_joint" joint="right_knee_joint" class="large"/>
    <motor name="right_ankle_pitch_joint" joint="right_ankle_pitch_joint" class="linkage"/>
    <motor name="right_ankle_roll_joint" joint="right_ankle_roll_joint" class="linkage"/>
    <motor name="waist_yaw_joint" joint="waist_yaw_joint" class="medium"/>
    <motor name="waist_roll_joint" joint="waist_roll_joint" class="linkage"/>
    <motor name="waist_pitch_joint" joint="waist_pitch_joint" class="linkage"/>
    <motor name="left_shoulder_pitch_joint" joint="left_shoulder_pitch_joint" class="small"/>
    <motor name="left_shoulder_roll_joint" joint="left_shoulder_roll_joint" class="small"/>
    <motor name="left_shoulder_yaw_joint" joint="left_shoulder_yaw_joint" class="small"/>
    <motor name="left_elbow_joint" joint="left_elbow_joint" class="small"/>
    <motor name="left_wrist_roll_joint" joint="left_wrist_roll_joint" class="small"/>
    <motor name="left_wrist_pitch_joint" joint="left_wrist_pitch_joint" class="wrist"/>
    <motor name="left_wrist_yaw_joint" joint="left_wrist_yaw_joint" class="wrist"/>
    <motor name="right_shoulder_pitch_joint" joint="right_shoulder_pitch_joint" class="small"/>
    <motor name="right_shoulder_roll_joint" joint="right_shoulder_roll_joint" class="small"/>
    <motor name="right_shoulder_yaw_joint" joint="right_shoulder_yaw_joint" class="small"/>
    <motor name="right_elbow_joint" joint="right_elbow_joint" class="small"/>
    <motor name="right_wrist_roll_joint" joint="right_wrist_roll_joint" class="small"/>
    <motor name="right_wrist_pitch_joint" joint="right_wrist_pitch_joint" class="wrist"/>
    <motor name="right_wrist_yaw_joint" joint="right_wrist_yaw_joint" class="wrist"/>
  </actuator>

  <keyframe>
    <key name="stand" qpos="0 0 0.7565  1 0 0 0
      -0.312 0 0 0.669 -0.357 0  -0.312 0 0 0.669 -0.357 0  0 0 0
      0.2 0.2 0 0.6 0 0 0  0.2 -0.2 0 0.6 0 0 0"/>
  </keyframe>
</mujoco>
