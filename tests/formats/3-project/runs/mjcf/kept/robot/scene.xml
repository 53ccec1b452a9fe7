<mujoco model="dog on a floor">
<compiler angle="radian"></compiler>
<option timestep="0.004" integrator="implicitfast"></option>
<default>
<joint axis="0 1 0" damping="0.2" armature="0.01"></joint>
<geom rgba="0.3 0.3 0.35 1" friction="0.8"></geom>
<position kp="50" kv="1" forcerange="-25 25" inheritrange="1"></position>
<default class="roll">
<joint axis="1 0 0" range="-0.8 0.8"></joint></default>
<default class="pitch">
<joint range="-1 2.6"></joint></default>
<default class="knee">
<joint range="-2.6 -0.5"></joint></default>
<default class="hip">
<geom size="0.035" mass="0.5"></geom></default>
<default class="thigh">
<geom type="capsule" size="0.018" fromto="0 0 0 0 0 -0.2" mass="0.7"></geom></default>
<default class="shin">
<geom type="capsule" size="0.01" fromto="0 0 0 0 0 -0.18" mass="0.15"></geom></default>
<default class="foot">
<geom size="0.02" pos="0 0 -0.2" mass="0.05"></geom></default></default>
<worldbody>
<body name="trunk" pos="0 0 0.45">
<freejoint></freejoint>
<geom type="box" size="0.2 0.09 0.04" mass="5" rgba="0.9 0.6 0.2 1"></geom>
<site name="nose" pos="0.2 0 0"></site>
<body name="front_left_hip" pos="0.18 0.13 0">
<joint name="front_left_roll" class="roll"></joint>
<geom class="hip"></geom>
<body name="front_left_thigh">
<joint name="front_left_pitch" class="pitch"></joint>
<geom class="thigh"></geom>
<body name="front_left_shin" pos="0 0 -0.2">
<joint name="front_left_knee" class="knee"></joint>
<geom class="shin"></geom>
<geom name="front_left_foot" class="foot"></geom></body></body></body>
<body name="front_right_hip" pos="0.18 -0.13 0">
<joint name="front_right_roll" class="roll"></joint>
<geom class="hip"></geom>
<body name="front_right_thigh">
<joint name="front_right_pitch" class="pitch"></joint>
<geom class="thigh"></geom>
<body name="front_right_shin" pos="0 0 -0.2">
<joint name="front_right_knee" class="knee"></joint>
<geom class="shin"></geom>
<geom name="front_right_foot" class="foot"></geom></body></body></body>
<body name="rear_left_hip" pos="-0.18 0.13 0">
<joint name="rear_left_roll" class="roll"></joint>
<geom class="hip"></geom>
<body name="rear_left_thigh">
<joint name="rear_left_pitch" class="pitch"></joint>
<geom class="thigh"></geom>
<body name="rear_left_shin" pos="0 0 -0.2">
<joint name="rear_left_knee" class="knee"></joint>
<geom class="shin"></geom>
<geom name="rear_left_foot" class="foot"></geom></body></body></body>
<body name="rear_right_hip" pos="-0.18 -0.13 0">
<joint name="rear_right_roll" class="roll"></joint>
<geom class="hip"></geom>
<body name="rear_right_thigh">
<joint name="rear_right_pitch" class="pitch"></joint>
<geom class="thigh"></geom>
<body name="rear_right_shin" pos="0 0 -0.2">
<joint name="rear_right_knee" class="knee"></joint>
<geom class="shin"></geom>
<geom name="rear_right_foot" class="foot"></geom></body></body></body></body></worldbody>
<contact>
<exclude body1="trunk" body2="front_left_thigh"></exclude>
<exclude body1="trunk" body2="front_right_thigh"></exclude>
<exclude body1="trunk" body2="rear_left_thigh"></exclude>
<exclude body1="trunk" body2="rear_right_thigh"></exclude></contact>
<actuator>
<position joint="front_left_roll"></position>
<position joint="front_left_pitch"></position>
<position joint="front_left_knee"></position>
<position joint="front_right_roll"></position>
<position joint="front_right_pitch"></position>
<position joint="front_right_knee"></position>
<position joint="rear_left_roll"></position>
<position joint="rear_left_pitch"></position>
<position joint="rear_left_knee"></position>
<position joint="rear_right_roll"></position>
<position joint="rear_right_pitch"></position>
<position joint="rear_right_knee"></position></actuator>
<keyframe>
<key name="home" qpos="0 0 0.313 1 0 0 0 0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5" ctrl="0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5"></key></keyframe>
<worldbody>
<geom name="floor" type="plane" size="0 0 0.05"></geom></worldbody></mujoco>
