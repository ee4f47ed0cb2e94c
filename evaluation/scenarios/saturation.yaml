# Perez et al.: offered load rises in steps, until one instance, or two, cannot deliver it.
version: 1
kind: saturation
sizes: [1]
message: 1000 # bytes
rates: [100, 200, 400, 800, 1600, 3200] # requests a second
step: 20
instances: [1, 2]
resources: { cpus: 1, memory: 256Mi }
probeEvery: 0.1
sampleEvery: 1
timeout: 5
repetitions: 5
warmUp: 0
coolDown: 10
quick: { rates: [100, 400, 800], step: 2, sampleEvery: 0.5, timeout: 2, repetitions: 1, coolDown: 0 }
