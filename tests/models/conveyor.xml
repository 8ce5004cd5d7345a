<mujoco model="conveyor">
  <option timestep="0.002"/>
  <worldbody>
    <geom name="belt" type="plane" size="2 2 1" euler="0 3 20" surfacevel="0.3 0 0.1 0 0.2 0.8"/>
    <body name="magnet" pos="0 0 0.056">
      <freejoint/>
      <geom size="0.05" adhesion="8" gap="0.02" condim="4" friction="0.7 0.02"/>
    </body>
    <body name="roller" pos="0.3 0 0.02">
      <freejoint/>
      <geom type="capsule" size="0.03 0.06" euler="90 0 0" surfacevel="0 0 0 0 0 5" adhesion="1"/>
    </body>
    <body name="paired" pos="-0.3 0 0.055">
      <freejoint/>
      <geom name="paired" size="0.04" adhesion="100"/>
    </body>
  </worldbody>
  <contact>
    <pair geom1="belt" geom2="paired" adhesion="2" solreffriction="0.1 1"/>
  </contact>
</mujoco>
