# The Unitree G1, standing with bent knees. A task takes it with `defaults: [../robot/g1]`.
env:
  scene:
    entities:
      robot:
        source: "builtin:g1"
        pos: [0, 0, 0.7565]
        joint_pos:
          ".*_hip_pitch_joint": -0.312
          ".*_knee_joint": 0.669
          ".*_ankle_pitch_joint": -0.357
          ".*_shoulder_pitch_joint": 0.2
          left_shoulder_roll_joint: 0.2
          right_shoulder_roll_joint: -0.2
          ".*_elbow_joint": 0.6
        actuators:
          large:
            joints: [".*_hip_roll_joint", ".*_knee_joint"]
            stiffness: 99
            damping: 6.3
            effort_limit: 139
          medium:
            joints: [".*_hip_(pitch|yaw)_joint", waist_yaw_joint]
            stiffness: 40
            damping: 2.6
            effort_limit: 88
          linkage:
            joints: [".*_ankle_.*", "waist_(roll|pitch)_joint"]
            stiffness: 28.5
            damping: 1.8
            effort_limit: 50
          small:
            joints: [".*_shoulder_.*", ".*_elbow_joint", ".*_wrist_roll_joint"]
            stiffness: 14
            damping: 0.9
            effort_limit: 25
          wrist:
            joints: ".*_wrist_(pitch|yaw)_joint"
            stiffness: 17
            damping: 1.1
            effort_limit: 5
