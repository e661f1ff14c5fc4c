<?xml version="1.0"?>
<!-- A made-up quadruped of 5.6 kg for docs/tutorial.md. x is forward and z is up. -->
<robot name="pup">
  <material name="shell"><color rgba="0.9 0.55 0.15 1"/></material>
  <material name="dark"><color rgba="0.2 0.21 0.24 1"/></material>

  <link name="trunk">
    <inertial>
      <origin xyz="0 0 0"/><mass value="2.6"/>
      <inertia ixx="0.0043" iyy="0.0181" izz="0.0201" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <geometry><box size="0.28 0.12 0.07"/></geometry><material name="shell"/>
    </visual>
    <collision>
      <geometry><box size="0.28 0.12 0.07"/></geometry>
    </collision>
    <visual><origin xyz="0.17 0 0.04"/>
      <geometry><sphere radius="0.04"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0.17 0 0.04"/>
      <geometry><sphere radius="0.04"/></geometry>
    </collision>
  </link>

  <joint name="front_left_roll" type="revolute">
    <parent link="trunk"/><child link="front_left_hip"/><origin xyz="0.13 0.05 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.7" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="front_left_hip">
    <inertial>
      <origin xyz="0 0.03 0"/><mass value="0.3"/>
      <inertia ixx="0.0001" iyy="0.00014" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.035"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0 0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.035"/></geometry>
    </collision>
  </link>
  <joint name="front_left_pitch" type="revolute">
    <parent link="front_left_hip"/><child link="front_left_thigh"/><origin xyz="0 0.06 0"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="2.5" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="front_left_thigh">
    <inertial>
      <origin xyz="0 0 -0.03"/><mass value="0.35"/>
      <inertia ixx="0.0007" iyy="0.0007" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.075"/>
      <geometry><box size="0.03 0.02 0.15"/></geometry><material name="shell"/>
    </visual>
    <collision><origin xyz="0 0 -0.075"/>
      <geometry><box size="0.03 0.02 0.15"/></geometry>
    </collision>
  </link>
  <joint name="front_left_knee" type="revolute">
    <parent link="front_left_thigh"/><child link="front_left_shin"/><origin xyz="0 0 -0.15"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.3" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="front_left_shin">
    <inertial>
      <origin xyz="0 0 -0.07"/><mass value="0.08"/>
      <inertia ixx="0.00015" iyy="0.00015" izz="0.000004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.07"/>
      <geometry><cylinder radius="0.009" length="0.14"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0 0 -0.07"/>
      <geometry><cylinder radius="0.009" length="0.14"/></geometry>
    </collision>
  </link>
  <joint name="front_left_ankle" type="fixed">
    <parent link="front_left_shin"/><child link="front_left_foot"/><origin xyz="0 0 -0.15"/>
  </joint>
  <link name="front_left_foot">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.02"/>
      <inertia ixx="0.000003" iyy="0.000003" izz="0.000003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <geometry><sphere radius="0.018"/></geometry><material name="dark"/>
    </visual>
    <collision>
      <geometry><sphere radius="0.018"/></geometry>
    </collision>
  </link>

  <joint name="front_right_roll" type="revolute">
    <parent link="trunk"/><child link="front_right_hip"/><origin xyz="0.13 -0.05 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.7" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="front_right_hip">
    <inertial>
      <origin xyz="0 -0.03 0"/><mass value="0.3"/>
      <inertia ixx="0.0001" iyy="0.00014" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 -0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.035"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0 -0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.035"/></geometry>
    </collision>
  </link>
  <joint name="front_right_pitch" type="revolute">
    <parent link="front_right_hip"/><child link="front_right_thigh"/><origin xyz="0 -0.06 0"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="2.5" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="front_right_thigh">
    <inertial>
      <origin xyz="0 0 -0.03"/><mass value="0.35"/>
      <inertia ixx="0.0007" iyy="0.0007" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.075"/>
      <geometry><box size="0.03 0.02 0.15"/></geometry><material name="shell"/>
    </visual>
    <collision><origin xyz="0 0 -0.075"/>
      <geometry><box size="0.03 0.02 0.15"/></geometry>
    </collision>
  </link>
  <joint name="front_right_knee" type="revolute">
    <parent link="front_right_thigh"/><child link="front_right_shin"/><origin xyz="0 0 -0.15"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.3" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="front_right_shin">
    <inertial>
      <origin xyz="0 0 -0.07"/><mass value="0.08"/>
      <inertia ixx="0.00015" iyy="0.00015" izz="0.000004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.07"/>
      <geometry><cylinder radius="0.009" length="0.14"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0 0 -0.07"/>
      <geometry><cylinder radius="0.009" length="0.14"/></geometry>
    </collision>
  </link>
  <joint name="front_right_ankle" type="fixed">
    <parent link="front_right_shin"/><child link="front_right_foot"/><origin xyz="0 0 -0.15"/>
  </joint>
  <link name="front_right_foot">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.02"/>
      <inertia ixx="0.000003" iyy="0.000003" izz="0.000003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <geometry><sphere radius="0.018"/></geometry><material name="dark"/>
    </visual>
    <collision>
      <geometry><sphere radius="0.018"/></geometry>
    </collision>
  </link>

  <joint name="rear_left_roll" type="revolute">
    <parent link="trunk"/><child link="rear_left_hip"/><origin xyz="-0.13 0.05 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.7" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="rear_left_hip">
    <inertial>
      <origin xyz="0 0.03 0"/><mass value="0.3"/>
      <inertia ixx="0.0001" iyy="0.00014" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.035"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0 0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.035"/></geometry>
    </collision>
  </link>
  <joint name="rear_left_pitch" type="revolute">
    <parent link="rear_left_hip"/><child link="rear_left_thigh"/><origin xyz="0 0.06 0"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="2.5" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="rear_left_thigh">
    <inertial>
      <origin xyz="0 0 -0.03"/><mass value="0.35"/>
      <inertia ixx="0.0007" iyy="0.0007" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.075"/>
      <geometry><box size="0.03 0.02 0.15"/></geometry><material name="shell"/>
    </visual>
    <collision><origin xyz="0 0 -0.075"/>
      <geometry><box size="0.03 0.02 0.15"/></geometry>
    </collision>
  </link>
  <joint name="rear_left_knee" type="revolute">
    <parent link="rear_left_thigh"/><child link="rear_left_shin"/><origin xyz="0 0 -0.15"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.3" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="rear_left_shin">
    <inertial>
      <origin xyz="0 0 -0.07"/><mass value="0.08"/>
      <inertia ixx="0.00015" iyy="0.00015" izz="0.000004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.07"/>
      <geometry><cylinder radius="0.009" length="0.14"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0 0 -0.07"/>
      <geometry><cylinder radius="0.009" length="0.14"/></geometry>
    </collision>
  </link>
  <joint name="rear_left_ankle" type="fixed">
    <parent link="rear_left_shin"/><child link="rear_left_foot"/><origin xyz="0 0 -0.15"/>
  </joint>
  <link name="rear_left_foot">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.02"/>
      <inertia ixx="0.000003" iyy="0.000003" izz="0.000003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <geometry><sphere radius="0.018"/></geometry><material name="dark"/>
    </visual>
    <collision>
      <geometry><sphere radius="0.018"/></geometry>
    </collision>
  </link>

  <joint name="rear_right_roll" type="revolute">
    <parent link="trunk"/><child link="rear_right_hip"/><origin xyz="-0.13 -0.05 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.7" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="rear_right_hip">
    <inertial>
      <origin xyz="0 -0.03 0"/><mass value="0.3"/>
      <inertia ixx="0.0001" iyy="0.00014" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 -0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.035"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0 -0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.035"/></geometry>
    </collision>
  </link>
  <joint name="rear_right_pitch" type="revolute">
    <parent link="rear_right_hip"/><child link="rear_right_thigh"/><origin xyz="0 -0.06 0"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="2.5" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="rear_right_thigh">
    <inertial>
      <origin xyz="0 0 -0.03"/><mass value="0.35"/>
      <inertia ixx="0.0007" iyy="0.0007" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.075"/>
      <geometry><box size="0.03 0.02 0.15"/></geometry><material name="shell"/>
    </visual>
    <collision><origin xyz="0 0 -0.075"/>
      <geometry><box size="0.03 0.02 0.15"/></geometry>
    </collision>
  </link>
  <joint name="rear_right_knee" type="revolute">
    <parent link="rear_right_thigh"/><child link="rear_right_shin"/><origin xyz="0 0 -0.15"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.3" effort="9" velocity="25"/><dynamics damping="0.02"/>
  </joint>
  <link name="rear_right_shin">
    <inertial>
      <origin xyz="0 0 -0.07"/><mass value="0.08"/>
      <inertia ixx="0.00015" iyy="0.00015" izz="0.000004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.07"/>
      <geometry><cylinder radius="0.009" length="0.14"/></geometry><material name="dark"/>
    </visual>
    <collision><origin xyz="0 0 -0.07"/>
      <geometry><cylinder radius="0.009" length="0.14"/></geometry>
    </collision>
  </link>
  <joint name="rear_right_ankle" type="fixed">
    <parent link="rear_right_shin"/><child link="rear_right_foot"/><origin xyz="0 0 -0.15"/>
  </joint>
  <link name="rear_right_foot">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.02"/>
      <inertia ixx="0.000003" iyy="0.000003" izz="0.000003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <geometry><sphere radius="0.018"/></geometry><material name="dark"/>
    </visual>
    <collision>
      <geometry><sphere radius="0.018"/></geometry>
    </collision>
  </link>
</robot>
