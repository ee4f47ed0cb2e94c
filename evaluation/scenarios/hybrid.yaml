# Bartolomeo et al.: under a steady load, a service is swapped from one build to another while it runs.
version: 1
kind: hybrid
sizes: [1]
message: 1000 # bytes
rate: 100 # requests a second
instances: 4
steady: 60 # seconds before the swap, and after it
rollout: { steps: [25, 50, 75, 100], stepTime: 15 }
resources: { cpus: 1, memory: 256Mi }
probeEvery: 0.1
sampleEvery: 1
timeout: 30
repetitions: 5
warmUp: 0
coolDown: 10
quick:
  rate: 50
  instances: 2
  steady: 5
  rollout: { steps: [50, 100], stepTime: 3 }
  sampleEvery: 0.5
  repetitions: 1
  coolDown: 0
