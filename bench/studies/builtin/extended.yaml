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
  - name: yolo26n
    title: YOLO26-n
    ultralytics: yolo26n
  - efficientdet-d0
  - detr
  - afmsffnet

tables:
  - name: extended
    title: Light and newer detectors compared
    rows: [yolov3-tiny, yolov4-tiny, yolox-tiny, yolov6-n, yolov7-tiny, yolov8-n, yolov8-s, yolo26n, efficientdet-d0, detr,
           afmsffnet]
    columns: [recall, precision, F1, AP, AP50, AP75, APs, params, gflops, fps]
    baseline: yolox-tiny
    pictured: [yolox-tiny, afmsffnet]
