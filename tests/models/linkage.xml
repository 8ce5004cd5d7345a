<mujoco model="linkage">
  <option timestep="0.002"/>
  <default>
    <geom contype="0" conaffinity="0" size="0.02"/>
    <joint axis="0 1 0" damping="0.01"/>
  </default>
  <worldbody>
    <body name="crank">
      <joint name="crank"/>
      <geom type="capsule" fromto="0 0 0 0 0 0.1"/>
      <body name="coupler" pos="0 0 0.1">
        <joint name="knee"/>
        <geom type="capsule" fromto="0 0 0 0.3 0 0.1"/>
        <site name="tab" pos="0.15 0.05 0.05" euler="10 20 0"/>
        <body name="rocker" pos="0.3 0 0.1">
          <joint name="hip"/>
          <geom type="capsule" fromto="0 0 0 0 0 -0.2"/>
        </body>
      </body>
    </body>
    <body name="flag" pos="0.15 0.08 0.16" euler="0 10 5">
      <freejoint/>
      <geom type="box" size="0.03 0.02 0.01"/>
      <site name="slot" pos="0 -0.03 0" euler="0 10 0"/>
      <site name="ring" pos="0 0.03 0"/>
    </body>
    <body name="charm" pos="0.15 0.11 0.1">
      <freejoint/>
      <geom type="box" size="0.01 0.02 0.015"/>
      <site name="loop" pos="0 0 0.05"/>
    </body>
    <body name="handle" mocap="true" pos="1 0 0.5" euler="0 0 30">
      <geom/>
    </body>
    <body name="load" pos="1.1 0 0.4" euler="20 0 0">
      <freejoint/>
      <geom type="box" size="0.05 0.04 0.03"/>
    </body>
  </worldbody>
  <equality>
    <connect name="pivot" body1="rocker" anchor="0 0 -0.2"/>
    <weld name="glue" site1="slot" site2="tab" torquescale="0.3" solref="0.03 0.8"/>
    <connect name="chain" site1="loop" site2="ring" solimp="0.8 0.95 0.01"/>
    <weld name="grip" body1="handle" body2="load" anchor="0.02 0 0.05" solref="0.1 0.3"/>
    <weld name="park" body1="charm" active="false"/>
    <joint name="gear" joint1="hip" joint2="crank" active="false"/>
  </equality>
  <actuator>
    <general name="drive" joint="crank" dyntype="filter" dynprm="0.01" gainprm="0.5"/>
  </actuator>
  <keyframe>
    <key name="lifted" mpos="1 0.1 0.7" mquat="0.8 0 0.6 0" act="0.3" ctrl="0.2"
         qvel="1 0 0  0.1 0 0 0 0 0  0 0 0 0 0 0  0 0.2 0.3 1 0 0"/>
  </keyframe>
</mujoco>
