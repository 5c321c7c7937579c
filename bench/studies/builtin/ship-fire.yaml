name: ship-fire
title: I-YOLOv4-tiny + SE for ship fire detection
paper: "Sensors 22(19):7420, 2022. doi:10.3390/s22197420"
data: land-fire
note: The paper's ship-fire images are private. This study's default data, land-fire, are land fires, not ship fires.
voc_ap: all-point
anchor_report: true
# Fires fill much of a picture, so they train on whole images, and small ones will do.
profiles:
  quick: {recipe: {size: 160}}
  cpu: {recipe: {size: 224, crop: auto, images: 24000, batch: 16}}

rows:
  - yolov3-tiny
  - ssd
  - yolov4-tiny
  - i-yolov4-tiny
  - i-yolov4-tiny-se
  # With ship fires of your own, copy this file, add this row here and to the table, and give `--data PATH`.
  # The row first trains on land fires, as the paper's model did, and decides the transfer claim.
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

# The paper's mAP@0.5 is read as VOC's all-point AP, and its gains in percent as points.
claims:
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 19.5 points of mAP@0.5 over YOLOv3-tiny.,
     row: i-yolov4-tiny-se, baseline: yolov3-tiny, metric: VOC_AP50, gain: 19.5}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 10.9 points of mAP@0.5 over SSD.,
     row: i-yolov4-tiny-se, baseline: ssd, metric: VOC_AP50, gain: 10.9}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 8.5 points of mAP@0.5 over YOLOv4-tiny.,
     row: i-yolov4-tiny-se, baseline: yolov4-tiny, metric: VOC_AP50, gain: 8.5}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 2.1 points of mAP@0.5 over I-YOLOv4-tiny.,
     row: i-yolov4-tiny-se, baseline: i-yolov4-tiny, metric: VOC_AP50, gain: 2.1}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 16.3 points of precision over YOLOv3-tiny.,
     row: i-yolov4-tiny-se, baseline: yolov3-tiny, metric: precision, gain: 16.3}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 10.2 points of precision over SSD.,
     row: i-yolov4-tiny-se, baseline: ssd, metric: precision, gain: 10.2}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 7.7 points of precision over YOLOv4-tiny.,
     row: i-yolov4-tiny-se, baseline: yolov4-tiny, metric: precision, gain: 7.7}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 1.9 points of precision over I-YOLOv4-tiny.,
     row: i-yolov4-tiny-se, baseline: i-yolov4-tiny, metric: precision, gain: 1.9}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 22.1 points of recall over YOLOv3-tiny.,
     row: i-yolov4-tiny-se, baseline: yolov3-tiny, metric: recall, gain: 22.1}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 18.1 points of recall over SSD.,
     row: i-yolov4-tiny-se, baseline: ssd, metric: recall, gain: 18.1}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 9.2 points of recall over YOLOv4-tiny.,
     row: i-yolov4-tiny-se, baseline: yolov4-tiny, metric: recall, gain: 9.2}
  - {kind: gain, text: I-YOLOv4-tiny + SE gains 3.9 points of recall over I-YOLOv4-tiny.,
     row: i-yolov4-tiny-se, baseline: i-yolov4-tiny, metric: recall, gain: 3.9}
  - {kind: gain, text: The third output scale finds small flames better.,
     row: i-yolov4-tiny, baseline: yolov4-tiny, metric: APs}
  - {kind: anchors, text: Nine clustered anchors have a mean IoU 5.1 points above the original six.,
     anchors: clustered 9, baseline: stock 6, gain: 5.1}
  - {kind: transfer, text: Training first on land fires improves the detection of ship fires.,
     baseline: i-yolov4-tiny-se, metric: VOC_AP50}
  - {kind: speed, text: I-YOLOv4-tiny + SE runs at 51 FPS.,
     row: i-yolov4-tiny-se, fps: 51, hardware: &jetson {kind: cuda, name: Jetson TX2}}
  - {kind: speed, text: I-YOLOv4-tiny + SE is faster than YOLOv3-tiny.,
     row: i-yolov4-tiny-se, baseline: yolov3-tiny, hardware: *jetson}
  - {kind: speed, text: The third output scale and SE make YOLOv4-tiny slower.,
     row: yolov4-tiny, baseline: i-yolov4-tiny-se, hardware: *jetson}
  - {kind: untestable, text: "With SE, the Grad-CAM map covers the fire better.",
     reason: The paper judges selected pictures by eye. The Grad-CAM figure here shows ours.}
