name: leak
title: What the leak in a given split is worth
data: ssdd
seeds: [0, 1, 2, 3, 4]
recipe: {flips: all}

# One model, one schedule and one test set. The second row has the leak without the advantage of more images.
rows:
  - {name: default, title: Default split, model: yolov8-n}
  - {name: same-size, title: "Given split, cut to the default's size", model: yolov8-n, split: given, train_images: same}
  - {name: given, title: Given split, model: yolov8-n, split: given}

tables:
  - name: leak
    title: YOLOv8-n on one test set, by what it trained on
    rows: [default, same-size, given]
    columns: [recall, precision, F1, AP, AP50, AP75]
    baseline: default
