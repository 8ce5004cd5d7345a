<!-- An arm with a ball joint beside a ball on the floor, with a sensor of each kind. -->
<mujoco>
  <option timestep="0.002" magnetic="0.1 -0.4 0.2"/>
  <worldbody>
    <geom name="floor" type="plane" size="3 3 1"/>
    <site name="origin" pos="0.1 0.2 0.3" euler="10 20 30"/>
    <body name="upper" pos="0 0 1">
      <joint name="shoulder" axis="0 1 0.2" damping="0.1"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.03"/>
      <site name="eye" pos="0.1 0.05 0" euler="170 10 0"/>
      <body name="lower" pos="0.3 0 0">
        <joint name="elbow" type="ball"/>
        <geom name="lower" type="capsule" fromto="0 0 0 0.2 0.05 0" size="0.02"/>
        <site name="wrist" pos="0.15 0.01 0.02" euler="30 -20 50"/>
      </body>
    </body>
    <body name="ball" pos="1 0 0.0995">
      <freejoint/>
      <geom size="0.1"/>
      <site name="skin" size="0.11"/>
    </body>
  </worldbody>
  <tendon><spatial name="cord" stiffness="20"><site site="origin"/><site site="wrist"/></spatial></tendon>
  <actuator><position name="servo" joint="shoulder" kp="5" gear="2"/></actuator>
  <sensor>
    <accelerometer name="accelerometer" site="wrist"/>
    <gyro name="gyro" site="wrist"/>
    <gyro name="clipped" site="wrist" cutoff="0.1"/>
    <velocimeter name="velocimeter" site="wrist"/>
    <magnetometer name="magnetometer" site="wrist"/>
    <touch name="touch" site="skin"/>
    <force name="force" site="wrist"/>
    <torque name="torque" site="wrist"/>
    <rangefinder name="rangefinder" site="eye"/>
    <rangefinder name="skyward" site="origin"/>
    <jointpos name="jointpos" joint="shoulder"/>
    <jointvel name="jointvel" joint="shoulder"/>
    <ballquat name="ballquat" joint="elbow"/>
    <ballangvel name="ballangvel" joint="elbow"/>
    <tendonpos name="tendonpos" tendon="cord"/>
    <tendonvel name="tendonvel" tendon="cord"/>
    <actuatorpos name="actuatorpos" actuator="servo"/>
    <actuatorvel name="actuatorvel" actuator="servo"/>
    <actuatorfrc name="actuatorfrc" actuator="servo"/>
    <jointactuatorfrc name="jointactuatorfrc" joint="shoulder"/>
    <clock name="clock"/>
    <framepos name="framepos" objtype="site" objname="wrist" reftype="site" refname="origin"/>
    <framequat name="framequat" objtype="geom" objname="lower" reftype="xbody" refname="upper"/>
    <framexaxis name="framexaxis" objtype="site" objname="wrist"/>
    <framezaxis name="framezaxis" objtype="body" objname="lower" reftype="site" refname="eye"/>
    <framelinvel name="framelinvel" objtype="site" objname="wrist" reftype="site" refname="skin"/>
    <frameangvel name="frameangvel" objtype="site" objname="wrist" reftype="site" refname="eye"/>
    <framelinacc name="framelinacc" objtype="site" objname="wrist"/>
    <frameangacc name="frameangacc" objtype="body" objname="lower"/>
    <subtreecom name="subtreecom" body="upper"/>
    <subtreelinvel name="subtreelinvel" body="upper"/>
    <subtreeangmom name="subtreeangmom" body="upper"/>
  </sensor>
</mujoco>
