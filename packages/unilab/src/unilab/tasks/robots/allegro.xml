<!--
  A right hand of 16 joints, made of primitives, with the names, lengths, ranges and masses of the Allegro hand.
  The palm faces +z, the fingers point along -y, and the origin is at the root of the middle finger.
  Only the palm's box and 12 capsules collide: with other objects, and with each other wherever they can meet.
-->
<mujoco model="allegro">
  <compiler angle="radian"/>

  <asset>
    <material name="shell" rgba="0.17 0.18 0.21 1" specular="0.4" shininess="0.5"/>
    <material name="metal" rgba="0.55 0.58 0.63 1" specular="0.8" shininess="0.8"/>
    <material name="rubber" rgba="0.93 0.92 0.88 1" specular="0.1"/>
  </asset>

  <default>
    <default class="allegro">
      <joint axis="0 1 0" damping="0.1" armature="0.01"/>
      <position kp="1" inheritrange="1"/>
      <geom type="capsule" size="0.012" material="shell"/>
      <site size="0.004" group="4"/>
      <default class="spread">
        <joint axis="0 0 1" range="-0.47 0.47"/>
      </default>
      <default class="proximal">
        <geom fromto="0 0 0.002 0 0 0.052" mass="0.02728"/>
      </default>
      <default class="medial">
        <geom fromto="0 0 0.006 0 0 0.0384" mass="0.01846"/>
      </default>
      <default class="tip">
        <geom fromto="0 0 0.009 0 0 0.029" mass="0.00684" friction="2" material="rubber"/>
      </default>
      <default class="trim">
        <geom type="cylinder" contype="0" conaffinity="0" group="2" mass="0" material="metal"/>
        <default class="base">
          <geom size="0.0105" fromto="0 0 -0.002 0 0 0.0164" mass="0.00723"/>
        </default>
        <default class="hinge">
          <geom size="0.0095" fromto="0 -0.0135 0 0 0.0135 0"/>
        </default>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="palm" quat="0.5 0.5 -0.5 0.5" childclass="allegro">
      <geom name="palm_col" type="box" size="0.0204 0.0565 0.0475" pos="-0.0093 0 -0.0475" mass="0.35136"/>
      <geom name="wrist" class="trim" size="0.019" fromto="-0.0093 0 -0.095 -0.0093 0 -0.125"/>

      <body name="ff_base" pos="0 0.0435 -0.001542" euler="-0.0872665 0 0">
        <joint name="ffj0" class="spread"/>
        <geom class="base"/>
        <body name="ff_proximal" pos="0 0 0.0164">
          <joint name="ffj1" range="-0.196 1.61"/>
          <geom class="hinge"/>
          <geom name="ff_proximal_col" class="proximal"/>
          <body name="ff_medial" pos="0 0 0.054">
            <joint name="ffj2" range="-0.174 1.709"/>
            <geom class="hinge"/>
            <geom name="ff_medial_col" class="medial"/>
            <body name="ff_distal" pos="0 0 0.0384">
              <joint name="ffj3" range="-0.227 1.618"/>
              <geom class="hinge" mass="0.00751"/>
              <body name="ff_tip">
                <geom name="ff_tip_col" class="tip"/>
                <site name="ff_tip" pos="0 0 0.029"/>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="mf_base" pos="0 0 0.0007">
        <joint name="mfj0" class="spread"/>
        <geom class="base"/>
        <body name="mf_proximal" pos="0 0 0.0164">
          <joint name="mfj1" range="-0.196 1.61"/>
          <geom class="hinge"/>
          <geom name="mf_proximal_col" class="proximal"/>
          <body name="mf_medial" pos="0 0 0.054">
            <joint name="mfj2" range="-0.174 1.709"/>
            <geom class="hinge"/>
            <geom name="mf_medial_col" class="medial"/>
            <body name="mf_distal" pos="0 0 0.0384">
              <joint name="mfj3" range="-0.227 1.618"/>
              <geom class="hinge" mass="0.00751"/>
              <body name="mf_tip">
                <geom name="mf_tip_col" class="tip"/>
                <site name="mf_tip" pos="0 0 0.029"/>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="rf_base" pos="0 -0.0435 -0.001542" euler="0.0872665 0 0">
        <joint name="rfj0" class="spread"/>
        <geom class="base"/>
        <body name="rf_proximal" pos="0 0 0.0164">
          <joint name="rfj1" range="-0.196 1.61"/>
          <geom class="hinge"/>
          <geom name="rf_proximal_col" class="proximal"/>
          <body name="rf_medial" pos="0 0 0.054">
            <joint name="rfj2" range="-0.174 1.709"/>
            <geom class="hinge"/>
            <geom name="rf_medial_col" class="medial"/>
            <body name="rf_distal" pos="0 0 0.0384">
              <joint name="rfj3" range="-0.227 1.618"/>
              <geom class="hinge" mass="0.00751"/>
              <body name="rf_tip">
                <geom name="rf_tip_col" class="tip"/>
                <site name="rf_tip" pos="0 0 0.029"/>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="th_base" pos="-0.0182 0.019333 -0.045987" quat="0.477714 -0.521334 -0.521334 -0.477714">
        <joint name="thj0" axis="-1 0 0" range="0.263 1.396"/>
        <geom name="th_base_col" size="0.016" fromto="-0.02 0.007 0.006 -0.02 0.007 0.022" mass="0.03826"/>
        <body name="th_proximal" pos="-0.027 0.005 0.0399">
          <joint name="thj1" axis="0 0 1" range="-0.105 1.163"/>
          <geom class="base" fromto="0 0 -0.014 0 0 0.0177" mass="0.00722"/>
          <body name="th_medial" pos="0 0 0.0177">
            <joint name="thj2" range="-0.189 1.644"/>
            <geom class="hinge"/>
            <geom name="th_medial_col" fromto="0 0 0 0 0 0.048" mass="0.0225"/>
            <body name="th_distal" pos="0 0 0.0514">
              <joint name="thj3" range="-0.162 1.719"/>
              <geom class="hinge" mass="0.01633"/>
              <body name="th_tip">
                <geom name="th_tip_col" class="tip" fromto="0 0 0.009 0 0 0.043"/>
                <site name="th_tip" pos="0 0 0.043"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <!-- The thumb's base turns inside the palm. The other pairs are close but never meet, so testing them wastes time. -->
    <exclude body1="palm" body2="th_base"/>
    <exclude body1="palm" body2="ff_proximal"/>
    <exclude body1="palm" body2="mf_proximal"/>
    <exclude body1="palm" body2="rf_proximal"/>
    <exclude body1="th_base" body2="th_medial"/>
  </contact>

  <actuator>
    <position name="ffa0" joint="ffj0" class="allegro"/>
    <position name="ffa1" joint="ffj1" class="allegro"/>
    <position name="ffa2" joint="ffj2" class="allegro"/>
    <position name="ffa3" joint="ffj3" class="allegro"/>
    <position name="mfa0" joint="mfj0" class="allegro"/>
    <position name="mfa1" joint="mfj1" class="allegro"/>
    <position name="mfa2" joint="mfj2" class="allegro"/>
    <position name="mfa3" joint="mfj3" class="allegro"/>
    <position name="rfa0" joint="rfj0" class="allegro"/>
    <position name="rfa1" joint="rfj1" class="allegro"/>
    <position name="rfa2" joint="rfj2" class="allegro"/>
    <position name="rfa3" joint="rfj3" class="allegro"/>
    <position name="tha0" joint="thj0" class="allegro"/>
    <position name="tha1" joint="thj1" class="allegro"/>
    <position name="tha2" joint="thj2" class="allegro"/>
    <position name="tha3" joint="thj3" class="allegro"/>
  </actuator>
</mujoco>
