<mujoco>
  <!-- Torsional and rolling friction, gaps, priorities, and pairs that are listed or excluded. -->
  <option timestep="0.004" impratio="3"/>
  <worldbody>
    <geom name="floor" type="plane" size="2 2 1" friction="0.7 0.02 0.004" gap="0.01"/>
    <body name="top" pos="0 0 0.1">
      <freejoint/>
      <geom name="top" size="0.1" condim="4" friction="0.4 0.05 0.001"/>
    </body>
    <body name="roller" pos="0.19 0 0.1" euler="80 0 10">
      <freejoint/>
      <geom type="capsule" size="0.09 0.1" condim="6" friction="0.9 0.01 0.02" priority="1"/>
    </body>
    <body name="plain" pos="-0.19 0 0.1">
      <freejoint/>
      <geom name="plain" size="0.1" margin="0.002" gap="0.003"/>
    </body>
    <body name="ghost" pos="0 0.05 0.05">
      <freejoint/>
      <geom size="0.05" condim="1"/>
    </body>
    <body name="skate" pos="0 1 0.05" euler="0 90 0">
      <freejoint/>
      <geom name="skate" type="capsule" size="0.05 0.1" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <contact>
    <pair geom1="floor" geom2="skate" condim="6" friction="0.1 0.9 0.03 0.002 0.008" margin="0.001"
          solref="0.03 0.8"/>
    <pair geom1="plain" geom2="top" condim="1"/>
    <exclude body1="top" body2="ghost"/>
  </contact>
</mujoco>
