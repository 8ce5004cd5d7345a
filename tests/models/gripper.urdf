<?xml version="1.0"?>
<robot name="gripper">
  <link name="base"/>
  <link name="palm">
    <inertial>
      <origin xyz="0 0 0.02" rpy="0 0 0.3"/>
      <mass value="0.5"/>
      <inertia ixx="0.002" ixy="0.0001" ixz="0" iyy="0.003" iyz="0" izz="0.004"/>
    </inertial>
    <collision><geometry><box size="0.1 0.05 0.04"/></geometry></collision>
  </link>
  <link name="tool"/>
  <link name="left">
    <inertial><mass value="0.02"/><inertia ixx="1e-5" iyy="1e-5" izz="1e-5"/></inertial>
    <collision><geometry><sphere radius="0.005"/></geometry></collision>
  </link>
  <link name="right">
    <inertial><mass value="0.02"/><inertia ixx="1e-5" iyy="1e-5" izz="1e-5"/></inertial>
  </link>
  <joint name="wrist" type="revolute">
    <parent link="base"/><child link="palm"/>
    <origin xyz="0 0 0.3"/><axis xyz="0 0 2"/>
    <limit lower="0.5" upper="1.5" effort="5" velocity="2"/>
    <dynamics damping="0.1" friction="0.01"/>
  </joint>
  <joint name="tip" type="fixed"><parent link="palm"/><child link="tool"/><origin xyz="0 0 0.1"/></joint>
  <joint name="left" type="prismatic">
    <parent link="palm"/><child link="left"/>
    <origin xyz="0 0.01 0.05"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.04" effort="50" velocity="1"/>
  </joint>
  <joint name="right" type="prismatic">
    <parent link="palm"/><child link="right"/>
    <origin xyz="0 -0.01 0.05"/><axis xyz="0 1 0"/>
    <limit lower="-0.04" upper="0" effort="50" velocity="1"/>
    <mimic joint="left" multiplier="-1"/>
  </joint>
</robot>
