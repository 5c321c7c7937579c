# Under every profile: for all models, and then for those of a kind.
recipe: {backbone_lr: 0.25}
kinds:
  classic: {lr: 1.5e-3}
  transformer: {lr: 5.0e-4}

# The search of `--tune`: every combination, each on a quarter of the schedule.
tune:
  share: 0.25
  factors: {lr: [0.333, 1, 3], size: [0.8, 1, 1.3]}

# A profile has one schedule for all its rows.
profiles:
  quick:
    start: scratch
    recipe: {images: 3200}
    models:
      yolov3: {recipe: {lr: 3.0e-3}}
      ssd: {recipe: {lr: 1.0e-3}}
      fcos: {recipe: {lr: 3.0e-3}}
      yolov4: {recipe: {lr: 3.0e-3}}
      yolov5-x: {recipe: {lr: 3.0e-3}}
      yolox-x: {recipe: {lr: 3.0e-3}}
      faster-rcnn: {recipe: {lr: 3.0e-3, size: 480}}  # its one feature map has a stride of 16
      centernet: {recipe: {lr: 2.0e-3}}

  cpu:
    start: [imagenet, scratch]
    seeds: [0, 1, 2, 3, 4]
    recipe: {images: 12800, size: 512, crop: 320}
    models:
      yolov3: {recipe: {lr: 3.0e-3}}
      yolov4: {recipe: {lr: 3.0e-3}}
      yolov5-x: {recipe: {lr: 3.0e-3}}
      yolox-x: {recipe: {lr: 3.0e-3}}
      centernet: {recipe: {lr: 2.0e-3}}
      # These start from ImageNet.
      ssd: {recipe: {lr: 5.0e-4}}
      faster-rcnn: {recipe: {lr: 1.0e-3}}
      efficientdet-d0: {recipe: {lr: 3.0e-3}}

  # The first paper gives SGD, a cosine from 1e-2 to 1e-4, Mosaic and MixUp. docs/papers.md says where the rest is from.
  paper:
    library_rates: true  # the paper's rate is YOLOX's own, and another family's loss has another scale
    start: [coco, imagenet, scratch]
    seeds: [0, 1, 2, 3, 4]
    recipe:
      epochs: 300
      batch: 16
      size: 640
      crop: null
      on_clutter: 0
      on_object: 0
      scale_jitter: 2
      gain_jitter: 0.4
      mosaic: 0.5
      tile: null
      mixup: 0.5
      mosaic_until: 0.7
      optimizer: sgd
      lr: 2.5e-3  # 1e-2 for a batch of 64
      final_lr: 0.01
      momentum: 0.937
      weight_decay: 5.0e-4
      warmup: 0.01
      freeze: 0.1667
      backbone_lr: 1
    models:
      yolov3: {recipe: {size: 416}}
      yolov3-tiny: {recipe: {size: 416}}
      yolov4: {recipe: {size: 416}}
      yolov4-tiny: {recipe: {size: 416}}
      i-yolov4-tiny: {recipe: {size: 416}}
      i-yolov4-tiny-se: {recipe: {size: 416}}
      ssd: {recipe: {size: 300}}
      centernet: {recipe: {size: 512}}
      efficientdet-d0: {recipe: {size: 512}}
      faster-rcnn: {recipe: {size: 600}}
