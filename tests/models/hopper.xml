<!-- A small floating robot that starts in contact. -->
<mujoco>
  <option timestep="0.005"/>
  <worldbody>
    <geom name="floor" type="plane" size="2 2 1" friction="0.1"/>
    <body name="trunk" pos="0 0 0.099" euler="0 0 20">
      <freejoint name="root"/>
      <geom name="trunk" size="0.1" friction="0.6"/>
      <body name="leg" pos="0.12 0 0">
        <joint name="hip" axis="0 1 0.2" range="-25 25" damping="0.1" armature="0.01"/>
        <geom name="leg" type="capsule" fromto="0 0 0 0.25 0.03 -0.071" size="0.03" friction="0.6"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="hip" joint="hip" gear="3" ctrlrange="-1 1"/></actuator>
</mujoco>
