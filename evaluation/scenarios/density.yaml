# Bondan et al.: the time until many instances on one host answer, the memory that they take, and the response time.
version: 1
kind: density
sizes: [1]
instances: [1, 2, 4, 8, 16, 32, 64, 128]
messages: [64, 1024, 8192, 32768, 65536] # bytes
resources: { cpus: 1, memory: 64Mi } # a host reserves this much for each instance
probeEvery: 0.1
sampleEvery: 1
repetitions: 10
warmUp: 1
coolDown: 10
quick: { instances: [1, 2, 4], messages: [64, 65536], sampleEvery: 0.5, repetitions: 1, warmUp: 0, coolDown: 0 }
