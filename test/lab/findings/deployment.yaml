kind: deployment
sizes: [1, 20]
links: { repository: 100 }
repetitions: 5
warmUp: 0
coolDown: 2
seed: 1
