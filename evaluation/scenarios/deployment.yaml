# Valsamas et al., scenario 1: how long one instance takes to start and to remove, and the CPU peak meanwhile.
version: 1
kind: deployment
sizes: [1, 5, 10, 20] # MB of content in the image
images: [local, pulled] # the paper's vertical and horizontal case
resources: { cpus: 1, memory: 256Mi }
probeEvery: 0.1
repetitions: 30
warmUp: 1
coolDown: 180
quick: { sizes: [5], repetitions: 2, warmUp: 0, coolDown: 0 }
