name: tuned
title: The best accuracy for its speed
data: ssdd
fallback: simulated
note: With the cpu profile the tuned row has a longer schedule and stronger augmentation, so this gives no verdict on a paper.
recipe: {flips: all}
# A long schedule overfits SSDD's few images without the stronger jitter.
profiles:
  cpu:
    seeds: 0
    models:
      yolov8-n: {recipe: {images: 120000, scale_jitter: 1.6, aspect_jitter: 1.4, gain_jitter: 0.3, gamma_jitter: 1.4}}

rows:
  - afmsffnet
  - {name: tuned, title: "YOLOv8-n, tuned", model: yolov8-n}

tables:
  - name: tuned
    title: A tuned YOLOv8-n beside AFMSFFNet
    rows: [afmsffnet, tuned]
    columns: [recall, precision, F1, AP, AP50, AP75, APs, params, train_time, fps]
