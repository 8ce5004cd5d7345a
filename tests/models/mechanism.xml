<!-- Every kind of joint, joint force, actuator and joint constraint, with no contact. -->
<mujoco>
  <option timestep="0.004"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="carriage" pos="0 0 1" euler="10 20 30">
      <joint name="rail" type="slide" axis="1 0.2 0" range="-0.1 0.1" margin="0.01" damping="2" frictionloss="1.5"/>
      <joint name="swivel" axis="0 1 1" pos="0.05 0 0" ref="15" stiffness="3" springref="40" armature="0.02" actuatorfrcrange="-2 2"/>
      <geom type="box" size="0.1 0.05 0.03"/>
      <body name="arm" pos="0.1 0 -0.1">
        <joint name="shoulder" type="ball" pos="0 0 0.05" range="0 50" stiffness="0.5" damping="0.02" frictionloss="0.01"/>
        <geom type="capsule" fromto="0 0 0 0.05 0 -0.2" size="0.03"/>
        <body name="hand" pos="0.05 0 -0.2" euler="0 40 0">
          <geom type="ellipsoid" size="0.04 0.03 0.05"/>
          <body name="left" pos="0 0.03 -0.05">
            <joint name="left" axis="1 0 0" range="-20 30" solreflimit="-900 -40" solimplimit="0.5 0.9 0.1 0.3 3" armature="0.001"/>
            <geom type="cylinder" size="0.01 0.04" pos="0 0 -0.04"/>
          </body>
          <body name="right" pos="0 -0.03 -0.05">
            <joint name="right" axis="1 0 0" damping="0.01" armature="0.001"/>
            <geom type="cylinder" size="0.01 0.04" pos="0 0 -0.04"/>
          </body>
        </body>
      </body>
    </body>
    <body name="top" pos="1 0 1">
      <joint name="top" type="free" stiffness="4" damping="0.01"/>
      <geom type="box" size="0.1 0.06 0.03" pos="0.02 0.03 0.01" euler="10 0 20"/>
    </body>
    <body name="weight" pos="-1 0 1">
      <joint name="lift" type="slide" range="-0.02 0.02" armature="1"/>
      <geom size="0.05"/>
    </body>
  </worldbody>
  <equality><joint joint1="right" joint2="left" polycoef="0.05 -1 0.3 0 0"/></equality>
  <tendon><fixed name="unloaded"><joint joint="left" coef="1"/></fixed></tendon>
  <actuator>
    <motor joint="rail" gear="30" ctrlrange="-0.8 0.8"/>
    <position joint="swivel" kp="4" kv="0.3"/>
    <velocity joint="left" kv="0.05" forcerange="-0.03 0.03"/>
    <general joint="right" gaintype="affine" gainprm="0.05 0.02 -0.004" biastype="affine" biasprm="0.01 -0.03 -0.002" ctrlrange="-0.5 0.5"/>
    <motor joint="shoulder" gear="1 2 0.2"/>
    <position joint="shoulder" gear="0.02 0.1 0" kp="20" kv="0.5"/>
    <motor joint="top" gear="1 0 2 0.1 0.2 0"/>
  </actuator>
</mujoco>
