# The published Table 3: the built-in study, with five seeds of the proposed model and its baseline.
extends: table3
name: table3
profiles:
  quick:
    models:
      yolox-tiny: {seeds: [0, 1, 2, 3, 4]}
      afmsffnet: {seeds: [0, 1, 2, 3, 4]}
