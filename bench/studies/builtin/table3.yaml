name: table3
title: AFMSFFNet against fourteen detectors
paper: "AFMSFFNet: An Anchor-Free-Based Feature Fusion Model for Ship Detection. Remote Sensing 16(18):3465, 2024. doi:10.3390/rs16183465"
paper_data: ssdd
data: ssdd
fallback: simulated
voc_ap: all-point
recipe: {flips: all}

rows:
  - yolov3
  - yolov4-tiny
  - yolov4
  - yolov5-x
  - yolox-x
  - yolox-tiny
  - yolov7-tiny
  - yolov8-n  # the paper's "YOLOv8 tiny"
  - yolov8-s
  - efficientdet-d0
  - ssd
  - fcos
  - centernet
  - faster-rcnn
  - afmsffnet

tables:
  - name: table3
    title: Detection methods compared (the paper's Table 3)
    rows: [yolov3, yolov4-tiny, yolov4, yolov5-x, yolox-x, yolox-tiny, yolov7-tiny, yolov8-n, yolov8-s,
           efficientdet-d0, ssd, fcos, centernet, faster-rcnn, afmsffnet]
    columns: [recall, precision, F1, AP, AP50, AP75, APs, params, fps]
    baseline: yolox-tiny
    pictured: [yolox-tiny, afmsffnet]
    paper_note: &protocol >-
      The paper trained once from pretrained weights, tested on an unpublished tenth of the images, and timed on an RTX 2080 Ti.
      Its AP50 is most likely VOC's.
    paper:
      yolov3:          {recall: 87.79, precision: 90.91, F1: 89, AP50: 88.19, params: 61.52, fps: 63.93}
      yolov4-tiny:     {recall: 85.88, precision: 88.24, F1: 87, AP50: 88.23, params: 5.87, fps: 96.31}
      yolov4:          {recall: 91.60, precision: 93.02, F1: 92, AP50: 92.00, params: 63.94, fps: 52.54}
      yolov5-x:        {recall: 94.66, precision: 96.12, F1: 95, AP50: 94.44, params: 87.24, fps: 25.86}
      yolox-x:         {recall: 95.80, precision: 95.80, F1: 96, AP50: 95.36, params: 99.00, fps: 23.58}
      yolox-tiny:      {recall: 94.66, precision: 96.50, F1: 96, AP50: 95.55, params: 5.03, fps: 117.89}
      yolov7-tiny:     {recall: 93.13, precision: 94.21, F1: 94, AP50: 93.83, params: 6.01, fps: 125.81}
      yolov8-n:        {recall: 90.84, precision: 94.44, F1: 93, AP50: 94.23, params: 3.01, fps: 63.05}
      yolov8-s:        {recall: 92.75, precision: 95.29, F1: 94, AP50: 94.43, params: 11.14, fps: 60.17}
      efficientdet-d0: {recall: 67.56, precision: 94.15, F1: 79, AP50: 91.56, params: 3.84, fps: 44.19}
      ssd:             {recall: 48.85, precision: 93.43, F1: 64, AP50: 85.67, params: 23.61, fps: 103.90}
      fcos:            {recall: 92.37, precision: 94.90, F1: 94, AP50: 96.23, params: 32.12, fps: 22.48}
      centernet:       {recall: 91.98, precision: 97.18, F1: 94, AP50: 94.68, params: 191.24, fps: 16.66}
      faster-rcnn:     {recall: 95.80, precision: 88.38, F1: 92, AP50: 96.59, params: 28.24, fps: 11.61}
      afmsffnet:       {recall: 96.95, precision: 97.69, F1: 97, AP50: 97.87, params: 8.42, fps: 78.26}

  - name: table2
    title: Complexity (the paper's Table 2)
    rows: [yolox-tiny, afmsffnet]
    columns: [params, gflops, train_time, latency, fps]
    paper_note: >-
      The paper timed on an RTX 2080 Ti. It does not say how much training its times cover, and its latencies disagree with its FPS.
    paper:
      yolox-tiny: {params: 5.03, train_time: 52.21, latency: 40.4, fps: 117.89}
      afmsffnet:  {params: 8.42, train_time: 48.96, latency: 45.9, fps: 78.26}

  - name: table4
    title: Inshore and offshore scenes (the paper's Table 4)
    rows: [yolox-tiny, afmsffnet]
    columns: [AP50@inshore, AP50@offshore, fps]
    paper_note: *protocol
    paper:
      afmsffnet: {AP50@inshore: 93.06, AP50@offshore: 98.59, fps: 78.26}
    quoted:
      - title: DAPN
        source: Cui et al.
        figures: {AP50@inshore: 67.55, AP50@offshore: 95.93}
      - title: ARPN
        source: Zhao et al.
        figures: {AP50@inshore: 84.1, AP50@offshore: 98.2, fps: 13}

# The paper's AP50 is most likely VOC's all-point AP, so its claims are judged in that metric.
claims:
  - {kind: gain, text: AFMSFFNet gains 2.32 points of AP50 over YOLOX-tiny.,
     row: afmsffnet, baseline: yolox-tiny, metric: VOC_AP50, gain: 2.32}
  - {kind: gain, text: AFMSFFNet gains 1.19 points of precision over YOLOX-tiny.,
     row: afmsffnet, baseline: yolox-tiny, metric: precision, gain: 1.19}
  - {kind: gain, text: AFMSFFNet gains 2.29 points of recall over YOLOX-tiny.,
     row: afmsffnet, baseline: yolox-tiny, metric: recall, gain: 2.29}
  - {kind: gain, text: AFMSFFNet gains 1.28 points of AP50 over Faster R-CNN.,
     row: afmsffnet, baseline: faster-rcnn, metric: VOC_AP50, gain: 1.28}
  - {kind: best, text: AFMSFFNet has the highest AP50., row: afmsffnet, metric: VOC_AP50}
  - {kind: best, text: AFMSFFNet has the highest recall., row: afmsffnet, metric: recall}
  - {kind: best, text: AFMSFFNet leads the other YOLO models in AP50 (by about 2 to 4 points).,
     row: afmsffnet, metric: VOC_AP50,
     rivals: [yolov3, yolov4-tiny, yolov4, yolov5-x, yolox-x, yolox-tiny, yolov7-tiny, yolov8-n, yolov8-s]}
  - {kind: gain, text: AFMSFFNet finds small ships better than YOLOX-tiny.,
     row: afmsffnet, baseline: yolox-tiny, metric: APs}
  - {kind: gain, text: AFMSFFNet finds inshore ships better than YOLOX-tiny.,
     row: afmsffnet, baseline: yolox-tiny, metric: VOC_AP50, subset: inshore}
  - {kind: quoted, text: AFMSFFNet gains 25.55 points of inshore AP50 over DAPN.,
     row: afmsffnet, metric: VOC_AP50, subset: inshore, source: DAPN, figure: 67.55, gain: 25.55}
  - {kind: quoted, text: AFMSFFNet gains 8.96 points of inshore AP50 over ARPN.,
     row: afmsffnet, metric: VOC_AP50, subset: inshore, source: ARPN, figure: 84.1, gain: 8.96}
  - {kind: quoted, text: AFMSFFNet has a higher offshore AP50 than DAPN and ARPN.,
     row: afmsffnet, metric: VOC_AP50, subset: offshore, source: ARPN, figure: 98.2}
  - {kind: params, text: AFMSFFNet has 8.42 M trainable parameters., row: afmsffnet, millions: 8.42}
  - {kind: params, text: AFMSFFNet has fewer parameters than Faster R-CNN.,
     row: afmsffnet, baseline: faster-rcnn}
  - {kind: speed, text: AFMSFFNet runs at 78.26 FPS.,
     row: afmsffnet, fps: 78.26, hardware: &gpu {kind: cuda, name: RTX 2080 Ti}}
  - {kind: speed, text: AFMSFFNet is 6.7 times as fast as Faster R-CNN.,
     row: afmsffnet, baseline: faster-rcnn, ratio: 6.7, hardware: *gpu}
  - {kind: speed, text: AFMSFFNet is 4.7 times as fast as CenterNet.,
     row: afmsffnet, baseline: centernet, ratio: 4.7, hardware: *gpu}
  - {kind: speed, text: AFMSFFNet is faster than YOLOX-x., row: afmsffnet, baseline: yolox-x, hardware: *gpu}
  - {kind: untestable, text: AFMSFFNet is faster than ARPN.,
     reason: ARPN is only quoted from another paper. It is not timed here.}
  - {kind: untestable, text: AFMSFFNet trains in 48.96 s and YOLOX-tiny in 52.21 s.,
     reason: The paper does not say how much training these times cover. The table of complexity gives ours for the whole schedule.}
  - {kind: untestable, text: AFMSFFNet's validation loss shows that it generalises better than YOLOX-tiny.,
     reason: The paper shows curves and gives no figure. The loss curves here show ours.}
  - {kind: untestable, text: AFMSFFNet's heatmaps focus better on the ships.,
     reason: The paper judges selected pictures by eye. The Grad-CAM figure here shows ours.}
