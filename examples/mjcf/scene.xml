<mujoco model="dog on a floor">
  <include file="dog.xml"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 0.05"/>
  </worldbody>
</mujoco>
