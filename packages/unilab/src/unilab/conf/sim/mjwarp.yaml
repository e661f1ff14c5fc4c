name: mjwarp
options: {}
