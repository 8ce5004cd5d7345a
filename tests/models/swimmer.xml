<mujoco model="swimmer">
  <option timestep="0.002" density="300" viscosity="0.5" wind="0.3 -0.2 0.1"/>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="trunk" gravcomp="0.9">
      <freejoint/>
      <geom type="capsule" size="0.04" fromto="0 0 0 0.2 0.05 0.02"/>
      <body name="tail" pos="0.2 0.05 0.02">
        <joint name="wag" axis="0 0 1" stiffness="1" armature="0.001"/>
        <geom type="box" size="0.06 0.01 0.04" pos="0.06 0 0" euler="10 0 20"/>
      </body>
      <body name="fin" pos="0.05 0.06 0">
        <joint name="flap" type="ball" stiffness="0.5" armature="0.001"/>
        <geom type="ellipsoid" size="0.04 0.07 0.005" pos="0 0.07 0" fluidshape="ellipsoid"/>
        <geom type="capsule" size="0.008 0.04" euler="90 0 0" fluidshape="ellipsoid"
              fluidcoef="0.6 0.2 1.1 0.8 1.3"/>
      </body>
    </body>
    <body name="card" pos="1 0 0" euler="20 30 0">
      <freejoint/>
      <geom type="box" size="0.05 0.03 0.01" fluidshape="ellipsoid"/>
    </body>
    <body name="pebble" pos="2 0 0">
      <freejoint/>
      <geom type="box" size="0.02 0.03 0.04"/>
    </body>
  </worldbody>
  <actuator>
    <motor joint="wag"/>
    <motor joint="flap" gear="0.4 0.1 0"/>
  </actuator>
</mujoco>
