<?xml version="1.0"?>
<!-- A 7 kg quadruped with three joints in each leg, so that it can step sideways. -->
<robot name="dog">
  <material name="orange"><color rgba="0.9 0.5 0.1 1"/></material>
  <material name="grey"><color rgba="0.35 0.35 0.4 1"/></material>

  <link name="trunk">
    <inertial><mass value="3.5"/><inertia ixx="0.0084" iyy="0.028" izz="0.033" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.3 0.15 0.08"/></geometry><material name="orange"/></visual>
    <collision><geometry><box size="0.3 0.15 0.08"/></geometry></collision>
  </link>

  <joint name="front_left_abduction" type="revolute">
    <parent link="trunk"/><child link="front_left_hip"/><origin xyz="0.17 0.05 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.7" effort="15" velocity="25"/>
  </joint>
  <link name="front_left_hip">
    <inertial><mass value="0.35"/><inertia ixx="0.00021" iyy="0.00021" izz="0.00021" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.06 0.06 0.06"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="front_left_flexion" type="revolute">
    <parent link="front_left_hip"/><child link="front_left_thigh"/><origin xyz="0 0.06 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.8" upper="2.4" effort="15" velocity="25"/>
  </joint>
  <link name="front_left_thigh">
    <inertial><origin xyz="0 0 -0.085"/><mass value="0.4"/><inertia ixx="0.00098" iyy="0.001" izz="6.2e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.085"/><geometry><box size="0.035 0.025 0.17"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.085"/><geometry><box size="0.035 0.025 0.17"/></geometry></collision>
  </link>
  <joint name="front_left_knee" type="revolute">
    <parent link="front_left_thigh"/><child link="front_left_shin"/><origin xyz="0 0 -0.17"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.4" effort="15" velocity="25"/>
  </joint>
  <link name="front_left_shin">
    <inertial><origin xyz="0 0 -0.075"/><mass value="0.1"/><inertia ixx="0.00019" iyy="0.00019" izz="4.3e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.075"/><geometry><box size="0.016 0.016 0.15"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.075"/><geometry><box size="0.016 0.016 0.15"/></geometry></collision>
  </link>
  <joint name="front_left_ankle" type="fixed">
    <parent link="front_left_shin"/><child link="front_left_foot"/><origin xyz="0 0 -0.17"/>
  </joint>
  <link name="front_left_foot">
    <inertial><mass value="0.03"/><inertia ixx="3.9e-06" iyy="3.9e-06" izz="3.9e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><sphere radius="0.018"/></geometry><material name="orange"/></visual>
    <collision><geometry><sphere radius="0.018"/></geometry></collision>
  </link>

  <joint name="front_right_abduction" type="revolute">
    <parent link="trunk"/><child link="front_right_hip"/><origin xyz="0.17 -0.05 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.7" effort="15" velocity="25"/>
  </joint>
  <link name="front_right_hip">
    <inertial><mass value="0.35"/><inertia ixx="0.00021" iyy="0.00021" izz="0.00021" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.06 0.06 0.06"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="front_right_flexion" type="revolute">
    <parent link="front_right_hip"/><child link="front_right_thigh"/><origin xyz="0 -0.06 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.8" upper="2.4" effort="15" velocity="25"/>
  </joint>
  <link name="front_right_thigh">
    <inertial><origin xyz="0 0 -0.085"/><mass value="0.4"/><inertia ixx="0.00098" iyy="0.001" izz="6.2e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.085"/><geometry><box size="0.035 0.025 0.17"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.085"/><geometry><box size="0.035 0.025 0.17"/></geometry></collision>
  </link>
  <joint name="front_right_knee" type="revolute">
    <parent link="front_right_thigh"/><child link="front_right_shin"/><origin xyz="0 0 -0.17"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.4" effort="15" velocity="25"/>
  </joint>
  <link name="front_right_shin">
    <inertial><origin xyz="0 0 -0.075"/><mass value="0.1"/><inertia ixx="0.00019" iyy="0.00019" izz="4.3e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.075"/><geometry><box size="0.016 0.016 0.15"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.075"/><geometry><box size="0.016 0.016 0.15"/></geometry></collision>
  </link>
  <joint name="front_right_ankle" type="fixed">
    <parent link="front_right_shin"/><child link="front_right_foot"/><origin xyz="0 0 -0.17"/>
  </joint>
  <link name="front_right_foot">
    <inertial><mass value="0.03"/><inertia ixx="3.9e-06" iyy="3.9e-06" izz="3.9e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><sphere radius="0.018"/></geometry><material name="orange"/></visual>
    <collision><geometry><sphere radius="0.018"/></geometry></collision>
  </link>

  <joint name="rear_left_abduction" type="revolute">
    <parent link="trunk"/><child link="rear_left_hip"/><origin xyz="-0.17 0.05 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.7" effort="15" velocity="25"/>
  </joint>
  <link name="rear_left_hip">
    <inertial><mass value="0.35"/><inertia ixx="0.00021" iyy="0.00021" izz="0.00021" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.06 0.06 0.06"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="rear_left_flexion" type="revolute">
    <parent link="rear_left_hip"/><child link="rear_left_thigh"/><origin xyz="0 0.06 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.8" upper="2.4" effort="15" velocity="25"/>
  </joint>
  <link name="rear_left_thigh">
    <inertial><origin xyz="0 0 -0.085"/><mass value="0.4"/><inertia ixx="0.00098" iyy="0.001" izz="6.2e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.085"/><geometry><box size="0.035 0.025 0.17"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.085"/><geometry><box size="0.035 0.025 0.17"/></geometry></collision>
  </link>
  <joint name="rear_left_knee" type="revolute">
    <parent link="rear_left_thigh"/><child link="rear_left_shin"/><origin xyz="0 0 -0.17"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.4" effort="15" velocity="25"/>
  </joint>
  <link name="rear_left_shin">
    <inertial><origin xyz="0 0 -0.075"/><mass value="0.1"/><inertia ixx="0.00019" iyy="0.00019" izz="4.3e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.075"/><geometry><box size="0.016 0.016 0.15"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.075"/><geometry><box size="0.016 0.016 0.15"/></geometry></collision>
  </link>
  <joint name="rear_left_ankle" type="fixed">
    <parent link="rear_left_shin"/><child link="rear_left_foot"/><origin xyz="0 0 -0.17"/>
  </joint>
  <link name="rear_left_foot">
    <inertial><mass value="0.03"/><inertia ixx="3.9e-06" iyy="3.9e-06" izz="3.9e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><sphere radius="0.018"/></geometry><material name="orange"/></visual>
    <collision><geometry><sphere radius="0.018"/></geometry></collision>
  </link>

  <joint name="rear_right_abduction" type="revolute">
    <parent link="trunk"/><child link="rear_right_hip"/><origin xyz="-0.17 -0.05 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.7" effort="15" velocity="25"/>
  </joint>
  <link name="rear_right_hip">
    <inertial><mass value="0.35"/><inertia ixx="0.00021" iyy="0.00021" izz="0.00021" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.06 0.06 0.06"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="rear_right_flexion" type="revolute">
    <parent link="rear_right_hip"/><child link="rear_right_thigh"/><origin xyz="0 -0.06 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.8" upper="2.4" effort="15" velocity="25"/>
  </joint>
  <link name="rear_right_thigh">
    <inertial><origin xyz="0 0 -0.085"/><mass value="0.4"/><inertia ixx="0.00098" iyy="0.001" izz="6.2e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.085"/><geometry><box size="0.035 0.025 0.17"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.085"/><geometry><box size="0.035 0.025 0.17"/></geometry></collision>
  </link>
  <joint name="rear_right_knee" type="revolute">
    <parent link="rear_right_thigh"/><child link="rear_right_shin"/><origin xyz="0 0 -0.17"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="-0.4" effort="15" velocity="25"/>
  </joint>
  <link name="rear_right_shin">
    <inertial><origin xyz="0 0 -0.075"/><mass value="0.1"/><inertia ixx="0.00019" iyy="0.00019" izz="4.3e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.075"/><geometry><box size="0.016 0.016 0.15"/></geometry><material name="grey"/></visual>
    <collision><origin xyz="0 0 -0.075"/><geometry><box size="0.016 0.016 0.15"/></geometry></collision>
  </link>
  <joint name="rear_right_ankle" type="fixed">
    <parent link="rear_right_shin"/><child link="rear_right_foot"/><origin xyz="0 0 -0.17"/>
  </joint>
  <link name="rear_right_foot">
    <inertial><mass value="0.03"/><inertia ixx="3.9e-06" iyy="3.9e-06" izz="3.9e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><sphere radius="0.018"/></geometry><material name="orange"/></visual>
    <collision><geometry><sphere radius="0.018"/></geometry></collision>
  </link>
</robot>
