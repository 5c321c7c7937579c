# Our side of the time-to-accuracy comparison: a row for each stock run that it has to match. Tune it on validation.
data: ssdd
recipe: {flips: all, size: 384, crop: 320, batch: 2, mosaic: 1}
rows:
  - {name: ultralytics-15, model: yolov8-n, recipe: {images: 800}}
  - {name: ultralytics-40, model: yolov8-n, recipe: {images: 2500}}
  - {name: mmdet-15, model: yolox-tiny, recipe: {images: 1500}}
