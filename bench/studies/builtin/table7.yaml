name: table7
title: AFMSFFNet on the SAR-Ship-Dataset
paper: "AFMSFFNet: An Anchor-Free-Based Feature Fusion Model for Ship Detection. Remote Sensing 16(18):3465, 2024. doi:10.3390/rs16183465"
paper_data: sar-ship-dataset
data: sar-ship-dataset
voc_ap: all-point
recipe: {flips: all}
# The chips' own size.
profiles:
  quick: {recipe: {size: 256}}
  cpu: {recipe: {size: 256, crop: 256}}

rows:
  - yolov3
  - yolov4
  - yolov5-x
  - yolox-tiny
  - yolox-x
  - yolov7-tiny
  - efficientdet-d0
  - ssd
  - faster-rcnn
  - detr
  - afmsffnet

tables:
  - name: table7
    title: Detection methods compared (the paper's Table 7)
    rows: [yolov3, yolov4, yolov5-x, yolox-tiny, yolox-x, yolov7-tiny, efficientdet-d0, ssd, faster-rcnn, detr, afmsffnet]
    columns: [recall, precision, F1, AP, AP50, AP75, APs, params, fps]
    baseline: yolox-tiny
    pictured: [yolox-tiny, afmsffnet]
    paper_note: >-
      The paper trained once from pretrained weights, and tested on an unpublished tenth of the images.
      Its AP50 is most likely VOC's.
    paper:
      yolov3:          {recall: 87.78, precision: 94.43, F1: 91, AP50: 95.62}
      yolov4:          {recall: 79.83, precision: 91.97, F1: 86, AP50: 89.72}
      yolov5-x:        {recall: 95.44, precision: 93.32, F1: 94, AP50: 96.91}
      yolox-tiny:      {recall: 93.12, precision: 93.25, F1: 93, AP50: 96.49}
      yolox-x:         {recall: 92.51, precision: 93.38, F1: 93, AP50: 96.12}
      yolov7-tiny:     {recall: 90.99, precision: 93.18, F1: 92, AP50: 95.56}
      efficientdet-d0: {recall: 90.02, precision: 92.85, F1: 91, AP50: 95.80}
      ssd:             {recall: 84.66, precision: 93.34, F1: 89, AP50: 94.72}
      faster-rcnn:     {recall: 93.18, precision: 93.18, F1: 93, AP50: 95.63}
      detr:            {recall: 95.56, precision: 80.48, F1: 87, AP50: 94.97}
      afmsffnet:       {recall: 95.78, precision: 92.46, F1: 94, AP50: 97.21}

# The paper's AP50 is most likely VOC's all-point AP, so its claims are judged in that metric.
claims:
  - {kind: gain, text: AFMSFFNet gains 0.72 points of AP50 over YOLOX-tiny.,
     row: afmsffnet, baseline: yolox-tiny, metric: VOC_AP50, gain: 0.72}
  - {kind: gain, text: AFMSFFNet gains 0.3 points of AP50 over YOLOv5-x.,
     row: afmsffnet, baseline: yolov5-x, metric: VOC_AP50, gain: 0.3}
  - {kind: best, text: AFMSFFNet has the highest AP50., row: afmsffnet, metric: VOC_AP50}
  - {kind: untestable, text: More and more varied training images raise AP50 above what most models reach on SSDD.,
     reason: "The two datasets have different test images, so their scores cannot show what the training set adds."}
