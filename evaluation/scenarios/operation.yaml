# Valsamas et al., scenario 2: one instance delivers its content to a batch of clients who come at once.
version: 1
kind: operation
sizes: [1, 5, 10, 20]
clients: [10, 15, 20, 25, 30]
resources: { cpus: 1, memory: 256Mi }
probeEvery: 0.1
repetitions: 10
warmUp: 1
coolDown: 10
quick: { sizes: [5], clients: [10, 30], repetitions: 2, warmUp: 0, coolDown: 0 }
