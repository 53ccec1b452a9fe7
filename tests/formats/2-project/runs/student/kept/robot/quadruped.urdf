<?xml version='1.0' encoding='utf-8'?>
<robot name="quadruped">
  <material name="teal"><color rgba="0.1 0.6 0.6 1" /></material>
  <material name="grey"><color rgba="0.35 0.35 0.4 1" /></material>

  <link name="trunk">
    <inertial>
      <origin xyz="0 0 0" />
      <mass value="2.0" />
      <inertia ixx="0.006" iyy="0.022" izz="0.027" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 0" /><geometry><box size="0.36 0.18 0.06" /></geometry><material name="teal" /></visual>
    <collision><origin xyz="0 0 0" /><geometry><box size="0.36 0.18 0.06" /></geometry></collision>
  </link>

  <joint name="front_left_hip" type="revolute">
    <parent link="trunk" /><child link="front_left_thigh" /><origin xyz="0.15 0.11 0" /><axis xyz="0 1 0" />
    <limit lower="-0.4" upper="1.6" effort="5" velocity="15" />
  </joint>
  <link name="front_left_thigh">
    <inertial>
      <origin xyz="0 0 -0.06" />
      <mass value="0.15" />
      <inertia ixx="0.00019" iyy="0.00019" izz="2.3e-05" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 -0.06" /><geometry><box size="0.03 0.03 0.12" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 -0.06" /><geometry><box size="0.03 0.03 0.12" /></geometry></collision>
  </link>
  <joint name="front_left_knee" type="revolute">
    <parent link="front_left_thigh" /><child link="front_left_shin" /><origin xyz="0 0 -0.12" /><axis xyz="0 1 0" />
    <limit lower="-2.2" upper="-0.2" effort="5" velocity="15" />
  </joint>
  <link name="front_left_shin">
    <contact><lateral_friction value="1" /></contact>
    <inertial>
      <origin xyz="0 0 -0.06" />
      <mass value="0.1" />
      <inertia ixx="0.00012" iyy="0.00012" izz="6.7e-06" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 -0.06" /><geometry><box size="0.02 0.02 0.12" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 -0.06" /><geometry><box size="0.02 0.02 0.12" /></geometry></collision>
  </link>

  <joint name="front_right_hip" type="revolute">
    <parent link="trunk" /><child link="front_right_thigh" /><origin xyz="0.15 -0.11 0" /><axis xyz="0 1 0" />
    <limit lower="-0.4" upper="1.6" effort="5" velocity="15" />
  </joint>
  <link name="front_right_thigh">
    <inertial>
      <origin xyz="0 0 -0.06" />
      <mass value="0.15" />
      <inertia ixx="0.00019" iyy="0.00019" izz="2.3e-05" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 -0.06" /><geometry><box size="0.03 0.03 0.12" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 -0.06" /><geometry><box size="0.03 0.03 0.12" /></geometry></collision>
  </link>
  <joint name="front_right_knee" type="revolute">
    <parent link="front_right_thigh" /><child link="front_right_shin" /><origin xyz="0 0 -0.12" /><axis xyz="0 1 0" />
    <limit lower="-2.2" upper="-0.2" effort="5" velocity="15" />
  </joint>
  <link name="front_right_shin">
    <contact><lateral_friction value="1" /></contact>
    <inertial>
      <origin xyz="0 0 -0.06" />
      <mass value="0.1" />
      <inertia ixx="0.00012" iyy="0.00012" izz="6.7e-06" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 -0.06" /><geometry><box size="0.02 0.02 0.12" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 -0.06" /><geometry><box size="0.02 0.02 0.12" /></geometry></collision>
  </link>

  <joint name="back_left_hip" type="revolute">
    <parent link="trunk" /><child link="back_left_thigh" /><origin xyz="-0.15 0.11 0" /><axis xyz="0 1 0" />
    <limit lower="-0.4" upper="1.6" effort="5" velocity="15" />
  </joint>
  <link name="back_left_thigh">
    <inertial>
      <origin xyz="0 0 -0.06" />
      <mass value="0.15" />
      <inertia ixx="0.00019" iyy="0.00019" izz="2.3e-05" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 -0.06" /><geometry><box size="0.03 0.03 0.12" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 -0.06" /><geometry><box size="0.03 0.03 0.12" /></geometry></collision>
  </link>
  <joint name="back_left_knee" type="revolute">
    <parent link="back_left_thigh" /><child link="back_left_shin" /><origin xyz="0 0 -0.12" /><axis xyz="0 1 0" />
    <limit lower="-2.2" upper="-0.2" effort="5" velocity="15" />
  </joint>
  <link name="back_left_shin">
    <contact><lateral_friction value="1" /></contact>
    <inertial>
      <origin xyz="0 0 -0.06" />
      <mass value="0.1" />
      <inertia ixx="0.00012" iyy="0.00012" izz="6.7e-06" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 -0.06" /><geometry><box size="0.02 0.02 0.12" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 -0.06" /><geometry><box size="0.02 0.02 0.12" /></geometry></collision>
  </link>

  <joint name="back_right_hip" type="revolute">
    <parent link="trunk" /><child link="back_right_thigh" /><origin xyz="-0.15 -0.11 0" /><axis xyz="0 1 0" />
    <limit lower="-0.4" upper="1.6" effort="5" velocity="15" />
  </joint>
  <link name="back_right_thigh">
    <inertial>
      <origin xyz="0 0 -0.06" />
      <mass value="0.15" />
      <inertia ixx="0.00019" iyy="0.00019" izz="2.3e-05" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 -0.06" /><geometry><box size="0.03 0.03 0.12" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 -0.06" /><geometry><box size="0.03 0.03 0.12" /></geometry></collision>
  </link>
  <joint name="back_right_knee" type="revolute">
    <parent link="back_right_thigh" /><child link="back_right_shin" /><origin xyz="0 0 -0.12" /><axis xyz="0 1 0" />
    <limit lower="-2.2" upper="-0.2" effort="5" velocity="15" />
  </joint>
  <link name="back_right_shin">
    <contact><lateral_friction value="1" /></contact>
    <inertial>
      <origin xyz="0 0 -0.06" />
      <mass value="0.1" />
      <inertia ixx="0.00012" iyy="0.00012" izz="6.7e-06" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 -0.06" /><geometry><box size="0.02 0.02 0.12" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 -0.06" /><geometry><box size="0.02 0.02 0.12" /></geometry></collision>
  </link>
</robot>