name: sac
