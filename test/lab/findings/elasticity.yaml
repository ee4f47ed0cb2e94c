# The paper's terms. The Flask image is padded to the size of the paper's; nginx's is as small as its ClickOS.
kind: elasticity
builds:
  nginx: { sample: nginx }
  flask: { runtime: docker, image: "10.77.0.1:5000/flask-padded:5mb" }
repetitions: 1
coolDown: 5
seed: 1
