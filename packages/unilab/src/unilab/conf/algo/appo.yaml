name: appo
