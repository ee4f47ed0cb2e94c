# Valsamas et al., scenario 3: a core host serves the base load, and edge hosts start without the image.
version: 1
kind: elasticity
sizes: [5]
pattern: [100, 100, 100, 100, 100, 100, 100, 20, 20, 20] # clients in each batch; one cycle trains the predictor
period: 30
capacity: 20
predictors: [ema, sarima] # EMA(3), and SARIMA(0,1,0)(0,1,0) with the pattern as its season
links: { repository: [100, 10], clients: 200 } # Mbit/s
resources: { cpus: 1, memory: 256Mi }
probeEvery: 0.1
sampleEvery: 1
timeout: 300
repetitions: 3
warmUp: 0
coolDown: 30
quick:
  sizes: [1]
  pattern: [100, 100, 100, 20, 20]
  period: 2
  links: { repository: [100], clients: 200 }
  sampleEvery: 0.5
  repetitions: 1
  coolDown: 0
