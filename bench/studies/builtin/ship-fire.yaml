name: ship-fire
title: I-YOLOv4-tiny + SE for ship fire detection
paper: "Sensors 22(19):7420, 2022. doi:10.3390/s22197420"
data: land-fire
note: The paper's ship-fire images are private. This study's default data, land-fire, are land fires, not ship fires.
voc_ap: all-point
anchor_report: true

rows:
  - yolov3-tiny
  - ssd
  - yolov4-tiny
  - i-yolov4-tiny
  - i-yolov4-tiny-se
  # With ship fires of your own (`--data PATH`), this row first trains on land fires, as the paper's model did:
  # - name: transfer
  #   title: I-YOLOv4-tiny + SE, transferred
  #   model: i-yolov4-tiny-se
  #   transfer: land-fire

tables:
  - name: ship-fire
    title: Five fire detectors compared
    rows: [yolov3-tiny, ssd, yolov4-tiny, i-yolov4-tiny, i-yolov4-tiny-se]
    columns: [precision, recall, F1, AP, AP50, AP75, params, fps]
    baseline: yolov4-tiny
    pictured: [yolov4-tiny, i-yolov4-tiny, i-yolov4-tiny-se]
