name: extended
title: AFMSFFNet against light and newer detectors
data: ssdd
fallback: simulated
recipe: {flips: all}

rows:
  - yolov3-tiny
  - yolov4-tiny
  - yolox-tiny
  - yolov6-n
  - yolov7-tiny
  - yolov8-n
  - yolov8-s
  - yolo11-n
  - name: yolo26n
    title: YOLO26-n
    ultralytics: yolo26n
  - rtmdet-tiny
  - efficientdet-d0
  - retinanet
  - faster-rcnn-fpn
  - detr
  - rt-detr-l
  - d-fine-s
  - afmsffnet

tables:
  - name: extended
    title: Light and newer detectors compared
    rows: [yolov3-tiny, yolov4-tiny, yolox-tiny, yolov6-n, yolov7-tiny, yolov8-n, yolov8-s, yolo11-n, yolo26n, rtmdet-tiny,
           efficientdet-d0, retinanet, faster-rcnn-fpn, detr, rt-detr-l, d-fine-s, afmsffnet]
    columns: [recall, precision, F1, AP, AP50, AP75, APs, params, gflops, fps]
    baseline: yolox-tiny
    pictured: [yolox-tiny, afmsffnet]
