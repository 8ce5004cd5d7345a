<!-- Spheres and capsules in a trough, with contact parameters that have to be mixed. -->
<mujoco>
  <option timestep="0.004" impratio="2"/>
  <default><geom contype="1" conaffinity="1"/></default>
  <worldbody>
    <geom type="plane" size="2 2 1" euler="0 25 0" friction="0.3" margin="0.002" conaffinity="3"/>
    <geom type="plane" size="2 2 1" euler="10 -25 0" condim="1" solref="0.03 0.8" conaffinity="3"/>
    <body name="a" pos="0 0 0.2"><freejoint/><geom size="0.08" friction="0.9" solimp="0.5 0.9 0.01 0.4 3"/></body>
    <body name="b" pos="0.05 0.03 0.4"><freejoint/><geom size="0.06" condim="1" margin="0.003" gap="0.01"/></body>
    <body name="c" pos="-0.05 0 0.6" euler="70 20 0"><freejoint/><geom type="capsule" size="0.05 0.2" solref="-3000 -80"/></body>
    <body name="d" pos="0 0.02 0.8" euler="20 80 0"><freejoint/><geom type="capsule" size="0.04 0.15" priority="1" friction="0.2"/></body>
    <body name="e" pos="0 0.02 0.3"><freejoint/><geom size="0.05" friction="0.5"/></body>
    <body name="ghost" pos="0 0 0.25"><freejoint/><geom size="0.07" contype="2" conaffinity="0"/></body>
  </worldbody>
  <contact><exclude body1="a" body2="e"/></contact>
</mujoco>
