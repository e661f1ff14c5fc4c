"""The asynchronous runtime: a collector process steps the env while the learner updates.

learner process                                      collector process
  main thread     take ◄── ring of transitions ◄──── env.step
  serving thread  actor ──► action, in the ring ────►
"""
