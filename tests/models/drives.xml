<mujoco model="drives">
  <option timestep="0.002"/>
  <default>
    <geom contype="0" conaffinity="0" size="0.04"/>
    <joint damping="0.05" armature="0.01"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1" pos="0 0 -1" contype="1"/>
    <site name="rail" pos="0 0.02 -0.25" euler="5 10 0"/>
    <body name="arm" gravcomp="0.5">
      <joint name="a" axis="0 1 0" actuatorfrcrange="-2 2" actuatorgravcomp="true"/>
      <geom type="capsule" fromto="0 0 0 0.2 0 0"/>
      <site name="pin" pos="0.08 0 0"/>
      <site name="base" pos="0.1 0.02 0.03" euler="10 20 30"/>
      <body name="forearm" pos="0.2 0 0" gravcomp="1">
        <joint name="b" axis="0 0 1"/>
        <joint name="c" type="slide" axis="1 0 0" stiffness="50"/>
        <geom type="capsule" fromto="0 0 0 0.15 0 0"/>
        <body name="hand" pos="0.15 0 0" euler="0 20 0">
          <joint name="wrist" type="ball" stiffness="0.2 0.1 0.05"/>
          <geom type="box" size="0.05 0.03 0.02" pos="0.03 0 0"/>
          <site name="palm" pos="0.05 0.01 0" euler="-20 0 40"/>
        </body>
      </body>
    </body>
    <body name="head" pos="0 1 0">
      <joint name="neck" type="ball"/>
      <geom type="box" size="0.05 0.04 0.03" pos="0 0 -0.02"/>
    </body>
    <body name="wheel" pos="0 2 0">
      <joint name="axle"/>
      <geom type="cylinder" size="0.08 0.02"/>
      <body name="rotor" pos="0.05 0 0.05">
        <joint name="shaft" axis="1 0 0"/>
        <geom/>
      </body>
    </body>
    <body name="drone" pos="1 0 0">
      <joint name="flight" type="free" damping="0.01" armature="0"/>
      <geom type="box" size="0.1 0.08 0.02"/>
      <site name="prop" pos="0.05 0.03 0.02" euler="5 0 0"/>
    </body>
    <body name="gecko" pos="-1 0 -0.958">
      <freejoint/>
      <geom type="capsule" fromto="-0.05 0 0 0.05 0 0.002" conaffinity="1" gap="0.01"/>
    </body>
  </worldbody>
  <actuator>
    <general name="smooth" joint="a" dyntype="filter" dynprm="0.03" gainprm="2" actearly="true"/>
    <position name="lagging" joint="b" kp="3" dampratio="0.7" timeconst="0.001" armature="0.02"/>
    <intvelocity name="creep" joint="c" kp="40" kv="2" actrange="-0.02 0.02"/>
    <cylinder name="piston" cranksite="pin" slidersite="rail" cranklength="0.3" timeconst="0.02"
              area="3" bias="0.1 -2 -0.5"/>
    <damper name="brake" joint="b" kv="0.2" ctrlrange="0 1"/>
    <motor name="twist" jointinparent="wrist" gear="0.1 0.2 0.3"/>
    <intvelocity name="wind" joint="neck" gear="0 0 0.05" kp="300"/>
    <position name="reach" site="palm" refsite="base" gear="0.3 1 0.2 0 0 0" kp="2" kv="1"/>
    <position name="roll" site="palm" refsite="base" gear="0 0 0 0.1 0.05 0" kp="3" kv="1"/>
    <motor name="thrust" site="prop" gear="0 0 3 0 0 0.1"/>
    <velocity name="yaw" jointinparent="flight" gear="1 0 0 0 0.2 0.4" kv="0.3"/>
    <adhesion name="stick" body="gecko" gain="20" ctrlrange="0 1"/>
    <orientation name="look" joint="neck" kp="0.5" kv="0.05" input="quat" forcerange="0 1"/>
    <orientation name="aim" site="palm" refsite="base" kp="0.3" kv="0.02"/>
    <general name="drift" joint="wrist" gaintype="so3" biastype="so3" dyntype="integrator"
             gainprm="0.2" biasprm="0 -0.2 -0.01"/>
    <pid name="steer" joint="b" kp="2" kv="0.1" ki="3" imax="0.01" slewmax="20" input="pos vel ff"
         ffrange="-0.5 0.5"/>
    <dcmotor name="plain" joint="axle" resistance="2" motorconst="0.3" cogging="0.05 6 0.2"/>
    <dcmotor name="full" joint="shaft" resistance="2" motorconst="0.3" inductance="0.01 0"
             thermal="5 0.07 0 0.004 20 25" saturation="0.6 0 500" lugre="5 0.05 0.02 0.04 0.1"
             input="pos vel ff voltage" controller="1 2 0.05 30 0.02 5"/>
    <dcmotor name="shorted" joint="axle" resistance="3" motorconst="0.2" input="none"/>
    <motor name="last" joint="axle" gear="0.1"/>
  </actuator>
</mujoco>
