<!-- Shapes that touch only the floor. -->
<mujoco>
  <option timestep="0.004"/>
  <default><geom contype="1" conaffinity="0" friction="0.6"/></default>
  <worldbody>
    <geom type="plane" size="2 2 1" euler="3 4 0" conaffinity="1"/>
    <body pos="0 0 0.3" euler="20 30 10"><freejoint/><geom type="box" size="0.1 0.07 0.05"/></body>
    <body pos="1 0 0.3" euler="15 5 0"><freejoint/><geom type="cylinder" size="0.1 0.04"/></body>
    <body pos="0 1 0.3" euler="80 5 0"><freejoint/><geom type="cylinder" size="0.05 0.15"/></body>
    <body pos="1 1 0.3" euler="40 20 0"><freejoint/><geom type="ellipsoid" size="0.1 0.07 0.05"/></body>
  </worldbody>
</mujoco>
