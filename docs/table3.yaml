# The published Table 3: the built-in study, with five seeds of the light rows.
extends: table3
name: table3
profiles:
  quick:
    models:
      yolox-tiny: &five {seeds: [0, 1, 2, 3, 4]}
      afmsffnet: *five
      yolov4-tiny: *five
      yolov7-tiny: *five
      yolov8-n: *five
      yolov8-s: *five
      efficientdet-d0: *five
