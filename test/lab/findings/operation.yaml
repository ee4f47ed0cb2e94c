kind: operation
sizes: [1, 20]
clients: [10, 30]
links: { clients: 1000 }
repetitions: 5
warmUp: 0
coolDown: 2
seed: 1
