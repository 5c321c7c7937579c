# Our side of the time-to-accuracy comparison: a row for each stock run that it has to match. Tune it on validation.
data: ssdd
recipe: {flips: all, size: 384, crop: 192}
rows:
  - {name: ultralytics-15, model: yolov8-n, recipe: {images: 3200}}
  - {name: ultralytics-40, model: yolov8-n, recipe: {images: 9600}}
  - {name: mmdet-15, model: yolox-tiny, recipe: {images: 4800}}
