<mujoco model="tendons">
  <option timestep="0.002"/>
  <default>
    <geom contype="0" conaffinity="0" size="0.02"/>
    <joint damping="0.02" armature="0.002"/>
  </default>
  <worldbody>
    <site name="origin" pos="-0.1 0.01 0.08"/>
    <site name="hook" pos="0.2 0.3 0.3"/>
    <geom name="drum" type="cylinder" size="0.05 0.05" euler="90 0 0"/>
    <site name="over" pos="0 0.02 0.1"/>
    <body name="upper">
      <joint name="shoulder" axis="0 1 0" range="-50 70"/>
      <joint name="swing" axis="0 0 1" stiffness="1 0.5 2" damping="0.02 0.01 0.005"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0"/>
      <site name="mid" pos="0.15 0.02 0.03"/>
      <site name="belly" pos="0.1 -0.02 -0.03"/>
      <geom name="knob" size="0.04" pos="0.3 0 0"/>
      <site name="beyond" pos="0.33 0.01 0.06"/>
      <geom name="ring" type="cylinder" size="0.015 0.02" pos="0.27 0 -0.06" euler="80 0 0"/>
      <site name="in_ring" pos="0.27 0 -0.06"/>
      <geom name="bead" size="0.02" pos="0.25 0.06 0"/>
      <site name="in_bead" pos="0.255 0.06 0"/>
      <body name="lower" pos="0.3 0 0">
        <joint name="elbow" axis="0 1 0" range="-30 130"/>
        <geom type="capsule" fromto="0 0 0 0.25 0 0"/>
        <site name="top" pos="0.12 0.01 0.025"/>
        <site name="under" pos="0.1 -0.01 -0.025"/>
        <site name="tip" pos="0.25 0 0"/>
        <body name="left" pos="0.25 0.02 0">
          <joint name="left" axis="0 0 1" stiffness="0.2"/>
          <geom type="capsule" fromto="0 0 0 0.08 0 0"/>
          <site name="left" pos="0.08 0 0"/>
        </body>
        <body name="right" pos="0.25 -0.02 0">
          <joint name="right" axis="0 0 1" stiffness="0.2"/>
          <geom type="capsule" fromto="0 0 0 0.08 0 0"/>
          <site name="right" pos="0.08 0 0"/>
        </body>
      </body>
    </body>
    <body name="weight" pos="0.2 0.3 0.1">
      <joint type="free" damping="0.001" armature="0"/>
      <geom type="box" size="0.03 0.02 0.04"/>
      <site name="eye" pos="0.01 0 0.04"/>
      <site name="keel" pos="0 0.01 -0.04"/>
    </body>
  </worldbody>
  <tendon>
    <spatial name="extensor" stiffness="60 100 300" damping="2 1 0.5" actuatorfrcrange="-25 5">
      <site site="origin"/><geom geom="drum" sidesite="over"/>
      <site site="mid"/><geom geom="knob" sidesite="beyond"/><site site="top"/>
    </spatial>
    <spatial name="flexor" frictionloss="0.5" stiffness="20" springlength="0.27 0.29">
      <site site="belly"/><geom geom="ring" sidesite="in_ring"/><site site="under"/>
    </spatial>
    <spatial name="loose" stiffness="15">
      <site site="belly"/><geom geom="knob"/><site site="top"/>
      <pulley divisor="2"/>
      <site site="mid"/><geom geom="bead" sidesite="in_bead"/><site site="under"/>
      <pulley divisor="2"/>
      <site site="origin"/><geom geom="drum"/><site site="belly"/>
    </spatial>
    <spatial name="string" range="0 0.17" margin="0.002" armature="0.05">
      <site site="hook"/><site site="eye"/>
    </spatial>
    <spatial name="cable" springlength="0 0.44" stiffness="30" damping="3">
      <site site="keel"/><site site="tip"/>
    </spatial>
    <spatial name="web" damping="1" armature="0.1" range="0.03 0.07">
      <site site="left"/><site site="right"/>
    </spatial>
    <fixed name="grip" damping="0.01" frictionloss="0.01">
      <joint joint="left" coef="1"/><joint joint="right" coef="-0.8"/>
    </fixed>
    <fixed name="wrist" armature="0.003" range="-0.3 1.5">
      <joint joint="elbow" coef="0.9"/><joint joint="left" coef="0.3"/>
    </fixed>
  </tendon>
  <equality>
    <tendon name="cam" tendon1="grip" tendon2="flexor" polycoef="0 2 10 0 0" solref="0.05 1"/>
    <tendon name="lock" tendon1="wrist" active="false"/>
  </equality>
  <actuator>
    <muscle name="triceps" tendon="extensor" lengthrange="0.5 0.62" force="40" tausmooth="0.3"/>
    <muscle name="biceps" tendon="flexor" lengthrange="0.22 0.32" scale="100"/>
    <position name="pinch" tendon="grip" kp="0.3" kv="0.02" gear="1.5" damping="0.01"/>
    <velocity name="winch" tendon="extensor" kv="20" ctrlrange="-0.5 0.5"/>
  </actuator>
</mujoco>
