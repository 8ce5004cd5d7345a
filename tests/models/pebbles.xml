<mujoco model="pebbles">
  <!-- Hulls of 42 vertices, which a CPU searches pair by pair: one on the floor, and one on that. -->
  <option timestep="0.005"/>
  <asset>
    <mesh name="pebble" builtin="sphere" params="1" scale="0.09 0.07 0.04"/>
  </asset>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.039" euler="3 2 10">
      <freejoint/>
      <geom type="mesh" mesh="pebble"/>
    </body>
    <body pos="0.01 0.005 0.116" euler="-4 3 40">
      <freejoint/>
      <geom type="mesh" mesh="pebble"/>
    </body>
  </worldbody>
</mujoco>
