name: table6
title: LCA against other attention modules
paper: "AFMSFFNet: An Anchor-Free-Based Feature Fusion Model for Ship Detection. Remote Sensing 16(18):3465, 2024. doi:10.3390/rs16183465"
paper_data: ssdd
data: ssdd
fallback: simulated
voc_ap: all-point
recipe: {flips: all}

rows:
  - yolox-tiny
  - name: se
    title: YOLOX-tiny + SE
    model: afmsffnet
    options: {attention: se, awf: false, mga: false}
  - name: eca
    title: YOLOX-tiny + ECA
    model: afmsffnet
    options: {attention: eca, awf: false, mga: false}
  - name: cbam
    title: YOLOX-tiny + CBAM
    model: afmsffnet
    options: {attention: cbam, awf: false, mga: false}
  - name: lca
    title: YOLOX-tiny + LCA
    model: afmsffnet
    options: {attention: lca, awf: false, mga: false}

tables:
  - name: table6
    title: Attention modules (the paper's Table 6)
    rows: [yolox-tiny, se, eca, cbam, lca]
    columns: [AP, AP50, AP75, APs, APm, APl, params, latency]
    pictured: [yolox-tiny, lca]
    paper_note: >-
      The paper trained once from pretrained weights, and tested on an unpublished tenth of the images.
      Its AP50 is most likely VOC's.
    paper:
      yolox-tiny: {AP: 54.7, AP50: 95.55, AP75: 61.36, APs: 47.1, APm: 65.3, APl: 62.5}
      se:         {AP: 51.6, AP50: 95.82, AP75: 59.51, APs: 43.1, APm: 63.5, APl: 71.2}
      eca:        {AP: 55.4, AP50: 96.54, AP75: 62.76, APs: 48.1, APm: 65.5, APl: 70.7}
      cbam:       {AP: 55.0, AP50: 96.23, AP75: 62.46, APs: 46.3, APm: 67.0, APl: 67.4}
      lca:        {AP: 56.4, AP50: 97.17, AP75: 61.65, APs: 49.5, APm: 66.0, APl: 70.3}

# The paper's AP50 is most likely VOC's all-point AP, so its claims are judged in that metric.
claims:
  - {kind: best, text: LCA has the highest AP., row: lca, metric: AP}
  - {kind: best, text: LCA has the highest AP50., row: lca, metric: VOC_AP50}
  - {kind: best, text: LCA has the highest AP on small ships., row: lca, metric: APs}
  - {kind: gain, text: LCA adds 2.4 points of AP on small ships.,
     row: lca, baseline: yolox-tiny, metric: APs, gain: 2.4}
  - {kind: gain, text: LCA adds 1.62 points of AP50.,
     row: lca, baseline: yolox-tiny, metric: VOC_AP50, gain: 1.62}
  - {kind: gain, text: SE adds 0.27 points of AP50.,
     row: se, baseline: yolox-tiny, metric: VOC_AP50, gain: 0.27}
  - {kind: gain, text: ECA adds 0.99 points of AP50.,
     row: eca, baseline: yolox-tiny, metric: VOC_AP50, gain: 0.99}
  - {kind: gain, text: CBAM adds 0.68 points of AP50.,
     row: cbam, baseline: yolox-tiny, metric: VOC_AP50, gain: 0.68}
