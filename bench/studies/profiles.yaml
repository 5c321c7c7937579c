# The catalogue by the cost of a row, so that a table fills from its cheap end.
order:
  [yolov8-n, yolo11-n, yolox-tiny, afmsffnet, yolov3-tiny, yolov4-tiny, i-yolov4-tiny, i-yolov4-tiny-se, yolov6-n, yolov7-tiny,
   rtmdet-tiny, yolov8-s, efficientdet-d0, fcos, retinanet, yolov3, ssd, yolov4, d-fine-s, detr, yolov5-x, yolox-x,
   faster-rcnn-fpn, rt-detr-l, faster-rcnn, centernet]

# Under every profile: for all models, and then for those of a kind.
recipe: {backbone_lr: 0.25}
kinds:
  classic: {lr: 1.5e-3}
  transformer: {lr: 5.0e-4}

profiles:
  # The heavy rows get short schedules, and most of them AdamW, whose own arithmetic costs less.
  quick:
    start: scratch
    recipe: {images: 3200}
    models:
      fcos: {recipe: {images: 400, batch: 4, optimizer: adamw, lr: 5.0e-4}}
      yolov3: {recipe: {images: 400, batch: 4, optimizer: adamw, lr: 1.0e-3}}
      ssd: {recipe: {images: 240, batch: 4, optimizer: adamw, lr: 2.0e-4}}
      yolov4: {recipe: {images: 240, batch: 4, optimizer: adamw, lr: 1.0e-3}}
      detr: {recipe: {images: 240, batch: 4, lr: 5.0e-4}}
      yolov5-x: {recipe: {images: 200, batch: 4, optimizer: adamw, lr: 1.0e-3}}
      yolox-x: {recipe: {images: 160, batch: 4, optimizer: adamw, lr: 1.0e-3}}
      faster-rcnn:
        recipe: {images: 80, batch: 2, optimizer: adamw, lr: 5.0e-4}
        options: {sampled_proposals: 16, test_proposals: 16}
      centernet: {recipe: {images: 48, batch: 4, optimizer: adamw, lr: 5.0e-4}}

  # A heavy row gets what 2 cores train in about 20 minutes, and one seed: it takes no part in verdicts.
  cpu:
    start: [imagenet, scratch]
    seeds: [0, 1, 2, 3, 4]
    recipe: {images: 12800, size: 512, crop: 320}
    models:
      efficientdet-d0: {seeds: 0, recipe: {lr: 3.0e-3}}  # its ImageNet start bars verdicts against the other light rows
      fcos: {seeds: 0, recipe: {images: 4000, batch: 4, lr: 1.5e-3}}
      yolov3: {seeds: 0, recipe: {images: 4000, batch: 4, lr: 3.0e-3}}
      ssd: {seeds: 0, recipe: {images: 3200, batch: 4, lr: 5.0e-4}}
      yolov4: {seeds: 0, recipe: {images: 2400, batch: 2, lr: 3.0e-3}}
      detr: {seeds: 0, recipe: {images: 4800, batch: 4, lr: 5.0e-4}}
      yolov5-x: {seeds: 0, recipe: {images: 2000, batch: 2, lr: 3.0e-3}}
      yolox-x: {seeds: 0, recipe: {images: 1600, batch: 2, lr: 3.0e-3}}
      faster-rcnn:
        seeds: 0
        recipe: {images: 1400, batch: 2, lr: 1.0e-3}
        options: {sampled_proposals: 32, test_proposals: 100}
      # It predicts at a stride of 4, so a smaller input will do.
      centernet: {seeds: 0, recipe: {images: 1000, batch: 2, size: 320, crop: 256, lr: 2.0e-3}}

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
      faster-rcnn: {recipe: {size: 600}, options: {sampled_proposals: 128, test_proposals: 300}}
