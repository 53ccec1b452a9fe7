<?xml version="1.0"?>
<!-- A 10 kg humanoid, 0.8 m tall, with six joints in each leg and one in each arm. -->
<robot name="biped">
  <material name="orange"><color rgba="0.9 0.5 0.1 1"/></material>
  <material name="grey"><color rgba="0.35 0.35 0.4 1"/></material>

  <link name="trunk">
    <inertial><origin xyz="0 0 0.12"/><mass value="4.0"/><inertia ixx="0.036" iyy="0.027" izz="0.018" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.12"/><geometry><box size="0.12 0.2 0.26"/></geometry><material name="orange"/></visual>
    <collision><origin xyz="0 0 0.12"/><geometry><box size="0.12 0.2 0.26"/></geometry></collision>
  </link>

  <joint name="left_hip_yaw" type="revolute">
    <parent link="trunk"/><child link="left_hip_top"/><origin xyz="0 0.07 -0.03"/><axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="15" velocity="25"/>
  </joint>
  <link name="left_hip_top">
    <inertial><mass value="0.3"/><inertia ixx="0.0001" iyy="0.0001" izz="0.00013" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.05 0.05 0.04"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="left_hip_roll" type="revolute">
    <parent link="left_hip_top"/><child link="left_hip"/><origin xyz="0 0 -0.04"/><axis xyz="1 0 0"/>
    <limit lower="-0.6" upper="0.6" effort="25" velocity="25"/>
  </joint>
  <link name="left_hip">
    <inertial><mass value="0.4"/><inertia ixx="0.00024" iyy="0.00028" izz="0.00028" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.07 0.06 0.06"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="left_hip_pitch" type="revolute">
    <parent link="left_hip"/><child link="left_thigh"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.6" upper="1.0" effort="25" velocity="25"/>
  </joint>
  <link name="left_thigh">
    <inertial><origin xyz="0 0 -0.11"/><mass value="0.9"/><inertia ixx="0.0038" iyy="0.0039" izz="0.00046" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.11"/><geometry><box size="0.06 0.05 0.22"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.11"/><geometry><box size="0.06 0.05 0.22"/></geometry></collision>
  </link>
  <joint name="left_knee" type="revolute">
    <parent link="left_thigh"/><child link="left_shin"/><origin xyz="0 0 -0.22"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="2.3" effort="25" velocity="25"/>
  </joint>
  <link name="left_shin">
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.55"/><inertia ixx="0.0019" iyy="0.0019" izz="0.00017" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><box size="0.045 0.04 0.2"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.045 0.04 0.2"/></geometry></collision>
  </link>
  <joint name="left_ankle_pitch" type="revolute">
    <parent link="left_shin"/><child link="left_ankle"/><origin xyz="0 0 -0.22"/><axis xyz="0 1 0"/>
    <limit lower="-1.0" upper="0.7" effort="10" velocity="25"/>
  </joint>
  <link name="left_ankle">
    <inertial><mass value="0.1"/><inertia ixx="2e-05" iyy="2e-05" izz="2e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.035 0.035 0.035"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="left_ankle_roll" type="revolute">
    <parent link="left_ankle"/><child link="left_foot"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="6" velocity="25"/>
  </joint>
  <link name="left_foot">
    <inertial><origin xyz="0.02 0 -0.03"/><mass value="0.25"/><inertia ixx="8.3e-05" iyy="0.00042" izz="0.00048" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0.02 0 -0.03"/><geometry><box size="0.14 0.06 0.02"/></geometry><material name="orange"/></visual>
    <collision><origin xyz="0.02 0 -0.03"/><geometry><box size="0.14 0.06 0.02"/></geometry></collision>
  </link>
  <joint name="left_shoulder" type="revolute">
    <parent link="trunk"/><child link="left_arm"/><origin xyz="0 0.13 0.22"/><axis xyz="0 1 0"/>
    <limit lower="-2.5" upper="1.5" effort="8" velocity="25"/>
  </joint>
  <link name="left_arm">
    <inertial><origin xyz="0 0 -0.12"/><mass value="0.5"/><inertia ixx="0.0033" iyy="0.0033" izz="0.00013" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.12"/><geometry><box size="0.04 0.04 0.28"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.12"/><geometry><box size="0.04 0.04 0.28"/></geometry></collision>
  </link>

  <joint name="right_hip_yaw" type="revolute">
    <parent link="trunk"/><child link="right_hip_top"/><origin xyz="0 -0.07 -0.03"/><axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="15" velocity="25"/>
  </joint>
  <link name="right_hip_top">
    <inertial><mass value="0.3"/><inertia ixx="0.0001" iyy="0.0001" izz="0.00013" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.05 0.05 0.04"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="right_hip_roll" type="revolute">
    <parent link="right_hip_top"/><child link="right_hip"/><origin xyz="0 0 -0.04"/><axis xyz="1 0 0"/>
    <limit lower="-0.6" upper="0.6" effort="25" velocity="25"/>
  </joint>
  <link name="right_hip">
    <inertial><mass value="0.4"/><inertia ixx="0.00024" iyy="0.00028" izz="0.00028" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.07 0.06 0.06"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="right_hip_pitch" type="revolute">
    <parent link="right_hip"/><child link="right_thigh"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.6" upper="1.0" effort="25" velocity="25"/>
  </joint>
  <link name="right_thigh">
    <inertial><origin xyz="0 0 -0.11"/><mass value="0.9"/><inertia ixx="0.0038" iyy="0.0039" izz="0.00046" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.11"/><geometry><box size="0.06 0.05 0.22"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.11"/><geometry><box size="0.06 0.05 0.22"/></geometry></collision>
  </link>
  <joint name="right_knee" type="revolute">
    <parent link="right_thigh"/><child link="right_shin"/><origin xyz="0 0 -0.22"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="2.3" effort="25" velocity="25"/>
  </joint>
  <link name="right_shin">
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.55"/><inertia ixx="0.0019" iyy="0.0019" izz="0.00017" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><box size="0.045 0.04 0.2"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.045 0.04 0.2"/></geometry></collision>
  </link>
  <joint name="right_ankle_pitch" type="revolute">
    <parent link="right_shin"/><child link="right_ankle"/><origin xyz="0 0 -0.22"/><axis xyz="0 1 0"/>
    <limit lower="-1.0" upper="0.7" effort="10" velocity="25"/>
  </joint>
  <link name="right_ankle">
    <inertial><mass value="0.1"/><inertia ixx="2e-05" iyy="2e-05" izz="2e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.035 0.035 0.035"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="right_ankle_roll" type="revolute">
    <parent link="right_ankle"/><child link="right_foot"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="6" velocity="25"/>
  </joint>
  <link name="right_foot">
    <inertial><origin xyz="0.02 0 -0.03"/><mass value="0.25"/><inertia ixx="8.3e-05" iyy="0.00042" izz="0.00048" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0.02 0 -0.03"/><geometry><box size="0.14 0.06 0.02"/></geometry><material name="orange"/></visual>
    <collision><origin xyz="0.02 0 -0.03"/><geometry><box size="0.14 0.06 0.02"/></geometry></collision>
  </link>
  <joint name="right_shoulder" type="revolute">
    <parent link="trunk"/><child link="right_arm"/><origin xyz="0 -0.13 0.22"/><axis xyz="0 1 0"/>
    <limit lower="-2.5" upper="1.5" effort="8" velocity="25"/>
  </joint>
  <link name="right_arm">
    <inertial><origin xyz="0 0 -0.12"/><mass value="0.5"/><inertia ixx="0.0033" iyy="0.0033" izz="0.00013" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.12"/><geometry><box size="0.04 0.04 0.28"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.12"/><geometry><box size="0.04 0.04 0.28"/></geometry></collision>
  </link>
</robot>
