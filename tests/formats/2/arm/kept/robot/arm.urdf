<?xml version='1.0' encoding='utf-8'?>
<robot name="arm">
  <material name="teal"><color rgba="0.1 0.6 0.6 1" /></material>
  <material name="grey"><color rgba="0.35 0.35 0.4 1" /></material>

  <link name="pedestal">
    <inertial>
      <origin xyz="0 0 0.05" />
      <mass value="2.0" />
      <inertia ixx="0.0049" iyy="0.0049" izz="0.0065" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 0.05" /><geometry><box size="0.14 0.14 0.1" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 0.05" /><geometry><box size="0.14 0.14 0.1" /></geometry></collision>
  </link>
  <joint name="turn" type="continuous">
    <parent link="pedestal" /><child link="turret" /><origin xyz="0 0 0.1" /><axis xyz="0 0 1" />
  </joint>
  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.05" />
      <mass value="0.5" />
      <inertia ixx="0.00068" iyy="0.00068" izz="0.00053" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 0.05" /><geometry><box size="0.08 0.08 0.1" /></geometry><material name="teal" /></visual>
    <collision><origin xyz="0 0 0.05" /><geometry><box size="0.08 0.08 0.1" /></geometry></collision>
  </link>
  <joint name="shoulder" type="revolute">
    <parent link="turret" /><child link="upper_arm" /><origin xyz="0 0 0.1" /><axis xyz="0 1 0" />
    <limit lower="0" upper="1.4" effort="20" velocity="4" />
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.15" />
      <mass value="0.6" />
      <inertia ixx="0.0046" iyy="0.0046" izz="0.00025" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 0.15" /><geometry><box size="0.05 0.05 0.3" /></geometry><material name="grey" /></visual>
    <collision><origin xyz="0 0 0.15" /><geometry><box size="0.05 0.05 0.3" /></geometry></collision>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm" /><child link="forearm" /><origin xyz="0 0 0.3" /><axis xyz="0 1 0" />
    <limit lower="0" upper="2" effort="10" velocity="4" />
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.125" />
      <mass value="0.4" />
      <inertia ixx="0.0021" iyy="0.0021" izz="0.00011" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual><origin xyz="0 0 0.125" /><geometry><box size="0.04 0.04 0.25" /></geometry><material name="teal" /></visual>
    <collision><origin xyz="0 0 0.125" /><geometry><box size="0.04 0.04 0.25" /></geometry></collision>
  </link>
  <joint name="tool_mount" type="fixed">
    <parent link="forearm" /><child link="tool" /><origin xyz="0 0 0.25" />
  </joint>
  <link name="tool" />
</robot>