<mujoco model="cart-pole">
  <option timestep="0.01"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <geom name="rail" type="capsule" fromto="-2 0 0 2 0 0" size="0.01" rgba="0.5 0.5 0.55 1"/>
    <body name="cart">
      <joint name="cart" type="slide" axis="1 0 0" damping="0.1"/>
      <geom type="box" size="0.12 0.06 0.05" mass="1" rgba="0.3 0.53 0.78 1"/>
      <body name="pole" pos="0 -0.08 0">
        <joint name="pole" axis="0 1 0" damping="0.002"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.6" size="0.02" mass="0.2" rgba="0.87 0.45 0.26 1"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="cart" gear="12" ctrlrange="-1 1"/></actuator>
</mujoco>
