<mujoco model="dog">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>

  <default>
    <joint axis="0 1 0" damping="0.2" armature="0.01"/>
    <geom rgba="0.3 0.3 0.35 1" friction="0.8"/>
    <position kp="50" kv="1" forcerange="-25 25" inheritrange="1"/>
    <default class="roll"><joint axis="1 0 0" range="-0.8 0.8"/></default>
    <default class="pitch"><joint range="-1 2.6"/></default>
    <default class="knee"><joint range="-2.6 -0.5"/></default>
    <default class="hip"><geom size="0.035" mass="0.5"/></default>
    <default class="thigh"><geom type="capsule" size="0.018" fromto="0 0 0 0 0 -0.2" mass="0.7"/></default>
    <default class="shin"><geom type="capsule" size="0.01" fromto="0 0 0 0 0 -0.18" mass="0.15"/></default>
    <default class="foot"><geom size="0.02" pos="0 0 -0.2" mass="0.05"/></default>
  </default>

  <worldbody>
    <body name="trunk" pos="0 0 0.45">
      <freejoint/>
      <geom type="box" size="0.2 0.09 0.04" mass="5" rgba="0.9 0.6 0.2 1"/>
      <site name="nose" pos="0.2 0 0"/>
      <body name="front_left_hip" pos="0.18 0.13 0">
        <joint name="front_left_roll" class="roll"/>
        <geom class="hip"/>
        <body name="front_left_thigh">
          <joint name="front_left_pitch" class="pitch"/>
          <geom class="thigh"/>
          <body name="front_left_shin" pos="0 0 -0.2">
            <joint name="front_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="front_left_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.18 -0.13 0">
        <joint name="front_right_roll" class="roll"/>
        <geom class="hip"/>
        <body name="front_right_thigh">
          <joint name="front_right_pitch" class="pitch"/>
          <geom class="thigh"/>
          <body name="front_right_shin" pos="0 0 -0.2">
            <joint name="front_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="front_right_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_left_hip" pos="-0.18 0.13 0">
        <joint name="rear_left_roll" class="roll"/>
        <geom class="hip"/>
        <body name="rear_left_thigh">
          <joint name="rear_left_pitch" class="pitch"/>
          <geom class="thigh"/>
          <body name="rear_left_shin" pos="0 0 -0.2">
            <joint name="rear_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="rear_left_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_right_hip" pos="-0.18 -0.13 0">
        <joint name="rear_right_roll" class="roll"/>
        <geom class="hip"/>
        <body name="rear_right_thigh">
          <joint name="rear_right_pitch" class="pitch"/>
          <geom class="thigh"/>
          <body name="rear_right_shin" pos="0 0 -0.2">
            <joint name="rear_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="rear_right_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="trunk" body2="front_left_thigh"/>
    <exclude body1="trunk" body2="front_right_thigh"/>
    <exclude body1="trunk" body2="rear_left_thigh"/>
    <exclude body1="trunk" body2="rear_right_thigh"/>
  </contact>

  <actuator>
    <position joint="front_left_roll"/>
    <position joint="front_left_pitch"/>
    <position joint="front_left_knee"/>
    <position joint="front_right_roll"/>
    <position joint="front_right_pitch"/>
    <position joint="front_right_knee"/>
    <position joint="rear_left_roll"/>
    <position joint="rear_left_pitch"/>
    <position joint="rear_left_knee"/>
    <position joint="rear_right_roll"/>
    <position joint="rear_right_pitch"/>
    <position joint="rear_right_knee"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.313 1 0 0 0 0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5"
      ctrl="0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5 0 0.8 -1.5"/>
  </keyframe>
</mujoco>
